#include <wick/backward.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/storage.h>

#include <algorithm>
#include <optional>

namespace wick {
namespace {

ViewSpec whole(const Tensor& x) { return {x.spec(), x.storage_offset()}; }

/// `requested` with its -1 worked out.
Shape resolve_shape(std::string_view op, const Shape& requested, const TensorSpec& source) {
  Shape shape = requested;
  std::int64_t* const unknown = std::find(shape.begin(), shape.end(), -1);
  if (unknown != shape.end()) *unknown = 1;
  check(std::all_of(shape.begin(), shape.end(), [](std::int64_t size) { return size >= 0; }),
        "{}: shape {} may hold one -1, and no other negative size", op, requested);
  const std::int64_t known = TensorSpec::contiguous(shape, source.dtype, source.device).numel();
  const std::int64_t count = source.numel();
  check(unknown != shape.end() ? known > 0 && count % known == 0 : known == count,
        "{}: shape {} does not fit the {} elements of a tensor of shape {}", op, requested, count, source.shape);
  if (unknown != shape.end()) *unknown = count / known;
  return shape;
}

/// The strides under which `source`'s memory has `shape` in the same row-major order, if there are any.
std::optional<Shape> aliasing_strides(const TensorSpec& source, const Shape& shape) {
  Shape strides = TensorSpec::contiguous(shape, source.dtype, source.device).strides;
  if (source.numel() <= 1) return strides;
  // From the innermost end, new dimensions are cut from runs of source dimensions that are evenly strided.
  std::size_t next = source.shape.size();
  std::int64_t run_size = 1;
  std::int64_t run_stride = 1;
  for (std::size_t d = shape.size(); d-- > 0;) {
    while (run_size % shape[d] != 0) {
      --next;
      if (source.shape[next] == 1) continue;
      if (run_size == 1) run_stride = source.strides[next];
      if (source.strides[next] != run_stride * run_size) return std::nullopt;
      run_size *= source.shape[next];
    }
    strides[d] = run_stride;
    run_stride *= shape[d];
    run_size /= shape[d];
  }
  return strides;
}

constinit const Op kView{
    .name = "view",
    .view =
        [](const OpCall& call) {
          ViewSpec view = whole(call.inputs[0]);
          const auto& shape = call.attributes_as<Shape>();
          view.spec.strides = aliasing_strides(view.spec, shape).value();
          view.spec.shape = shape;
          return view;
        },
    .gradient = [](Backward& b) { b.set(0, b.grad().reshape(b.input_spec(0).shape)); },
};

constinit const Op kPermute{
    .name = "permute",
    .view =
        [](const OpCall& call) {
          const TensorSpec& source = call.inputs[0].spec();
          const auto& dims = call.attributes_as<Shape>();
          const std::size_t rank = source.shape.size();
          ViewSpec view = whole(call.inputs[0]);
          std::uint32_t seen = 0;
          for (std::size_t d = 0; dims.size() == rank && d < rank; ++d) {
            const std::size_t from = wrap_dim("permute", dims[d], rank);
            view.spec.shape[d] = source.shape[from];
            view.spec.strides[d] = source.strides[from];
            seen |= 1U << from;
          }
          check(dims.size() == rank && seen == (1U << rank) - 1,
                "permute: {} must name each dimension of shape {} once", dims, source.shape);
          return view;
        },
    .gradient =
        [](Backward& b) {
          const auto& dims = b.attributes_as<Shape>();
          Shape inverse = dims;
          for (std::size_t d = 0; d < dims.size(); ++d)
            inverse[wrap_dim("permute", dims[d], dims.size())] = static_cast<std::int64_t>(d);
          b.set(0, b.grad().permute(inverse));
        },
};

constinit const Op kExpand{
    .name = "expand",
    .view =
        [](const OpCall& call) {
          ViewSpec view = whole(call.inputs[0]);
          const auto& requested = call.attributes_as<Shape>();
          const Shape& source = call.inputs[0].shape();
          Shape shape = requested;
          bool fits = shape.size() >= source.size();
          for (std::size_t d = 0; fits && d < source.size(); ++d) {
            std::int64_t& size = shape[shape.size() - source.size() + d];
            if (size == -1) size = source[d];
            fits = size == source[d] || source[d] == 1;
          }
          check(fits, "expand: a tensor of shape {} cannot be broadcast to {}", source, requested);
          const Shape strides = view.spec.broadcast_strides(shape);
          view.spec = TensorSpec::contiguous(shape, view.spec.dtype, view.spec.device);
          view.spec.strides = strides;
          return view;
        },
    .gradient = [](Backward& b) { b.set(0, b.grad()); },
};

struct SliceAttributes {
  std::size_t dim;
  std::int64_t start;
  std::int64_t count;
  std::int64_t step;
};

constinit const Op kSlice{
    .name = "slice",
    .view =
        [](const OpCall& call) {
          const auto& slice = call.attributes_as<SliceAttributes>();
          ViewSpec view = whole(call.inputs[0]);
          view.offset += slice.start * view.spec.strides[slice.dim];
          view.spec.shape[slice.dim] = slice.count;
          if (slice.count > 1) view.spec.strides[slice.dim] *= slice.step;
          return view;
        },
    .gradient = [](Backward& b) { b.add_to_viewed_part(); },
};

/// The main diagonal of the last two dimensions.
constinit const Op kDiagonal{
    .name = "diagonal",
    .view =
        [](const OpCall& call) {
          ViewSpec view = whole(call.inputs[0]);
          Shape& shape = view.spec.shape;
          Shape& strides = view.spec.strides;
          const std::size_t last = shape.size() - 1;
          shape[last - 1] = std::min(shape[last - 1], shape[last]);
          strides[last - 1] += strides[last];
          shape.erase(last);
          strides.erase(last);
          return view;
        },
    .gradient = [](Backward& b) { b.add_to_viewed_part(); },
};

Tensor view_or_copy(std::string_view op, const Tensor& x, const Shape& requested) {
  const Shape shape = resolve_shape(op, requested, x.spec());
  return call_op(kView, {aliasing_strides(x.spec(), shape) ? x : x.contiguous()}, shape);
}

}  // namespace

Tensor Tensor::reshape(const Shape& shape) const { return view_or_copy("reshape", *this, shape); }

Tensor Tensor::view(const Shape& shape) const {
  Tensor result = view_or_copy("view", *this, shape);
  if (result.storage() != storage()) result.storage()->make_read_only();
  return result;
}

Tensor Tensor::flatten(std::int64_t start_dim, std::int64_t end_dim) const {
  const std::size_t first = wrap_dim("flatten", start_dim, shape().size());
  const std::size_t last = wrap_dim("flatten", end_dim, shape().size());
  check(first <= last, "flatten: start_dim {} comes after end_dim {}", start_dim, end_dim);
  Shape flat = dim() == 0 ? Shape{1} : shape();
  for (std::size_t d = last; d > first; --d) {
    flat[first] *= flat[d];
    flat.erase(d);
  }
  return reshape(flat);
}

Tensor Tensor::unflatten(std::int64_t dim, const Shape& sizes) const {
  const Shape parts = resolve_shape("unflatten", sizes, TensorSpec::contiguous({size(dim)}, dtype(), device()));
  std::size_t d = wrap_dim("unflatten", dim, shape().size());
  Shape longer = shape();
  longer.erase(d);
  for (const std::int64_t part : parts) longer.insert(d++, part);
  return reshape(longer);
}

Tensor Tensor::squeeze() const {
  Shape squeezed;
  for (const std::int64_t size : shape()) {
    if (size != 1) squeezed.push_back(size);
  }
  return call_op(kView, {*this}, squeezed);
}

Tensor Tensor::squeeze(std::int64_t dim) const {
  const std::size_t d = wrap_dim("squeeze", dim, shape().size());
  Shape squeezed = shape();
  if (!squeezed.empty() && squeezed[d] == 1) squeezed.erase(d);
  return call_op(kView, {*this}, squeezed);
}

Tensor Tensor::unsqueeze(std::int64_t dim) const {
  Shape longer = shape();
  longer.insert(wrap_dim("unsqueeze", dim, shape().size() + 1), 1);
  return call_op(kView, {*this}, longer);
}

Tensor Tensor::permute(const Shape& dims) const { return call_op(kPermute, {*this}, dims); }

Tensor Tensor::transpose(std::int64_t dim0, std::int64_t dim1) const {
  Shape dims;
  for (std::int64_t d = 0; d < dim(); ++d) dims.push_back(d);
  std::swap(dims[wrap_dim("transpose", dim0, dims.size())], dims[wrap_dim("transpose", dim1, dims.size())]);
  return permute(dims);
}

Tensor Tensor::movedim(std::int64_t source, std::int64_t destination) const {
  const std::size_t from = wrap_dim("movedim", source, shape().size());
  Shape dims;
  for (std::size_t d = 0; d < shape().size(); ++d) {
    if (d != from) dims.push_back(static_cast<std::int64_t>(d));
  }
  if (dim() > 0) dims.insert(wrap_dim("movedim", destination, shape().size()), static_cast<std::int64_t>(from));
  return permute(dims);
}

Tensor Tensor::diagonal(std::int64_t offset, std::int64_t dim1, std::int64_t dim2) const {
  const auto rows = static_cast<std::int64_t>(wrap_dim("diagonal", dim1, shape().size()));
  const auto columns = static_cast<std::int64_t>(wrap_dim("diagonal", dim2, shape().size()));
  check(rows != columns, "diagonal: needs two different dimensions of shape {}, not {} and {}", shape(), dim1, dim2);
  const Tensor matrices = movedim(rows, -1).movedim(columns - (columns > rows ? 1 : 0), -1);
  return call_op(kDiagonal,
                 {offset >= 0 ? matrices.slice(-1, offset) : matrices.slice(-2, -std::max(offset, -size(rows)))});
}

Tensor Tensor::narrow(std::int64_t dim, std::int64_t start, std::int64_t length) const {
  const std::int64_t first = start < 0 ? start + size(dim) : start;
  check(first >= 0 && length >= 0 && length <= size(dim) - first,
        "narrow: dimension {} of shape {} has no {} entries from {} on", dim, shape(), length, start);
  return slice(dim, first, first + length);
}

Tensor Tensor::expand(const Shape& shape) const { return call_op(kExpand, {*this}, shape); }

Tensor Tensor::slice(std::int64_t dim, std::int64_t start, std::int64_t end, std::int64_t step) const {
  check(!shape().empty(), "slice: a scalar has no dimension to slice");
  check(step > 0, "slice: the step must be positive, not {}", step);
  const std::size_t d = wrap_dim("slice", dim, shape().size());
  const std::int64_t size = shape()[d];
  const auto clamp = [size](std::int64_t index) {
    return std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size);
  };
  const std::int64_t span = std::max<std::int64_t>(clamp(end) - clamp(start), 0);
  return call_op(kSlice, {*this}, SliceAttributes{d, clamp(start), ceil_div(span, step), step});
}

Tensor Tensor::select(std::int64_t dim, std::int64_t index) const {
  check(!shape().empty(), "select: a scalar cannot be indexed");
  const std::int64_t count = shape()[wrap_dim("select", dim, shape().size())];
  check(index >= -count && index < count, "select: index {} is out of range for dimension {} of shape {}", index, dim,
        shape());
  if (index < 0) index += count;
  return slice(dim, index, index + 1).squeeze(dim);
}

}  // namespace wick
