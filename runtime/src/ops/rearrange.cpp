#include <wick/backward.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>
#include <wick/ops/indexing.h>
#include <wick/ops/join.h>
#include <wick/ops/rearrange.h>

#include <algorithm>

#include "checks.h"
#include "pointwise.h"

namespace wick {
namespace {

/// Entry `i` of the result's `dim` is entry `source(i)` of that of `x`.
template <class Source>
Tensor remap(const Tensor& x, std::int64_t dim, std::int64_t size, const Source& source) {
  std::vector<std::int64_t> indices(size);
  for (std::int64_t i = 0; i < size; ++i) indices[i] = source(i);
  return index_select(x, dim, tensor(indices, x.device()));
}

std::int64_t wrapped(std::int64_t index, std::int64_t size) { return (index % size + size) % size; }

void flip_gradient(Backward& b);

/// The attribute lists the dimensions, none of them negative.
constinit const Op kFlip{
    .name = "flip",
    .infer = [](const OpCall& call) -> OutputSpecs { return {call.inputs[0].spec().packed()}; },
    .decompose = [](const OpCall& call) -> OpOutputs {
      Tensor result = call.inputs[0];
      for (const std::int64_t dim : call.attributes_as<Shape>()) {
        const std::int64_t size = result.size(dim);
        result = remap(result, dim, size, [&](std::int64_t i) { return size - 1 - i; });
      }
      return {result};
    },
    .gradient = flip_gradient,
};

void flip_gradient(Backward& b) { b.set(0, call_op(kFlip, {b.grad()}, b.attributes_as<Shape>())); }

struct Padding {
  Shape amounts;  ///< none is negative
  Scalar value;
};

/// The part of a padded tensor that the input fills.
Tensor interior(Tensor padded, const Shape& amounts) {
  for (std::size_t i = 0; i < amounts.size(); i += 2) {
    const std::int64_t dim = -1 - static_cast<std::int64_t>(i / 2);
    padded = padded.slice(dim, amounts[i], padded.size(dim) - amounts[i + 1]);
  }
  return padded;
}

OutputSpecs infer_constant_pad(const OpCall& call) {
  const TensorSpec& x = call.inputs[0].spec();
  const Shape& amounts = call.attributes_as<Padding>().amounts;
  Shape shape = x.shape;
  for (std::size_t i = 0; i < amounts.size(); ++i) shape[shape.size() - 1 - i / 2] += amounts[i];
  return {TensorSpec::ordered(shape, x.packed().dim_order(), x.dtype, x.device)};
}

constinit const Op kConstantPad{
    .name = "pad",
    .infer = infer_constant_pad,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const auto& padding = call.attributes_as<Padding>();
      const Tensor padded = empty_result(call, infer_constant_pad(call)[0]).fill_(padding.value);
      interior(padded, padding.amounts).copy_(call.inputs[0]);
      return {padded};
    },
    .gradient = [](Backward& b) { b.set(0, interior(b.grad(), b.attributes_as<Padding>().amounts)); },
};

Tensor pad_from_within(const Tensor& x, std::int64_t dim, std::int64_t before, std::int64_t after, PadMode mode) {
  const std::int64_t size = x.size(dim);
  const std::int64_t widest = std::max(before, after);
  check(size > 0 && (mode == PadMode::replicate || widest <= size - (mode == PadMode::reflect ? 1 : 0)),
        "pad: dimension {} of shape {} is too short to supply {} entries", dim, x.shape(), widest);
  if (mode == PadMode::replicate) {
    const auto repeated = [&](std::int64_t edge, std::int64_t count) {
      Shape shape = x.shape();
      shape[wrap_dim("pad", dim, shape.size())] = std::max<std::int64_t>(count, 0);
      return x.narrow(dim, edge, 1).expand(shape);
    };
    Tensor padded = cat({repeated(0, before), x, repeated(size - 1, after)}, dim);
    if (before >= 0 && after >= 0) return padded;
    return padded.narrow(dim, std::max<std::int64_t>(-before, 0), before + size + after).clone();
  }
  return remap(x, dim, before + size + after, [&](std::int64_t position) {
    const std::int64_t i = position - before;
    return mode == PadMode::circular ? wrapped(i, size) : size - 1 - std::abs(size - 1 - std::abs(i));
  });
}

void where_at_most_gradient(Backward& b);

/// The first input where the second is at most the third, and elsewhere zero.
constinit const Op kWhereAtMost{
    .name = "where_at_most",
    .infer = infer_with_dtype_of<0>,
    .gradient = where_at_most_gradient,
    .keeps = {.inputs = {1, 2}},
    .pointwise = true,
};

void where_at_most_gradient(Backward& b) { b.set(0, call_op(kWhereAtMost, {b.grad(), b.input(1), b.input(2)})); }

/// The columns' numbers, and for each row that of the column where a diagonal crosses it.
std::pair<Tensor, Tensor> crossings(std::string_view op, const Tensor& x, std::int64_t diagonal) {
  check(x.dim() >= 2, "{}: needs a matrix or a batch of them, not shape {}", op, x.shape());
  const std::int64_t first = std::clamp(diagonal, -x.size(-2), x.size(-1));
  // They meet the values in one dtype, which must hold both exactly.
  const DType real = x.size(-2) + x.size(-1) < 1 << 24 ? DType::f32 : DType::f64;
  const TensorOptions numbers{is_floating_point(x.dtype()) ? real : DType::i64, x.device()};
  return {arange(x.size(-1), numbers), arange(first, first + x.size(-2), 1, numbers).unsqueeze(1)};
}

/// A new tensor of `shape` with the elements of `x` in row-major order.
Tensor copied_as(const Tensor& x, const Shape& shape) { return x.clone(MemoryFormat::contiguous).view(shape); }

/// The batch dimensions of images, followed by `sizes`.
Shape with_image_shape(const Tensor& images, std::initializer_list<std::int64_t> sizes) {
  Shape shape(std::span(images.shape().data(), images.shape().size() - 3));
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

}  // namespace

Tensor repeat(const Tensor& x, const Shape& repeats) {
  check(std::ssize(repeats) >= x.dim() &&
            std::all_of(repeats.begin(), repeats.end(), [](std::int64_t count) { return count >= 0; }),
        "repeat: {} must have a count, not negative, for each dimension of shape {}", repeats, x.shape());
  const std::size_t added = repeats.size() - x.shape().size();
  Shape spaced;
  Shape tiled;
  Shape result;
  for (std::size_t d = 0; d < repeats.size(); ++d) {
    const std::int64_t size = d < added ? 1 : x.shape()[d - added];
    if (repeats[d] != 1) {
      spaced.push_back(1);
      tiled.push_back(repeats[d]);
    }
    spaced.push_back(size);
    tiled.push_back(size);
  }
  const Tensor expanded = x.view(spaced).expand(tiled);  // refuses a size that overflows
  for (std::size_t d = 0; d < repeats.size(); ++d)
    result.push_back(repeats[d] * (d < added ? 1 : x.shape()[d - added]));
  return copied_as(expanded, result);
}

Tensor repeat_interleave(const Tensor& x, std::int64_t repeats, std::int64_t dim) {
  check(repeats >= 0 && x.dim() > 0, "repeat_interleave: cannot repeat a tensor of shape {} {} times", x.shape(),
        repeats);
  const auto d = static_cast<std::int64_t>(wrap_dim("repeat_interleave", dim, x.shape().size()));
  Shape shape = x.shape();
  shape.insert(d + 1, repeats);
  return x.contiguous().unsqueeze(d + 1).expand(shape).clone(MemoryFormat::contiguous).flatten(d, d + 1);
}

Tensor flip(const Tensor& x, const Dims& dims) {
  if (dims.empty() || x.dim() == 0) return x.clone();
  Shape turned;
  for (const std::int64_t dim : dims)
    turned.push_back(static_cast<std::int64_t>(wrap_dim("flip", dim, x.shape().size())));
  return call_op(kFlip, {x}, turned);
}

Tensor roll(const Tensor& x, const Dims& shifts, const Dims& dims) {
  if (dims.empty()) return roll(x.flatten(), shifts, 0).view(x.shape());
  check(shifts.size() == dims.size(), "roll: needs one shift for each of {} dimensions, not {}", dims.size(),
        shifts.size());
  Tensor result = x;
  for (std::size_t i = 0; i < dims.size(); ++i) {
    const std::int64_t size = x.size(dims[i]);
    const std::int64_t cut = size == 0 ? 0 : size - wrapped(shifts[i], size);
    result = cat({result.slice(dims[i], cut), result.slice(dims[i], 0, cut)}, dims[i]);
  }
  return result;
}

Tensor pad(const Tensor& x, const Shape& amounts, const PadOptions& options) {
  constexpr std::int64_t limit = std::int64_t{1} << 40;
  check(amounts.size() % 2 == 0 && amounts.size() <= 2 * x.shape().size(),
        "pad: {} must be pairs of amounts, at most one for each dimension of shape {}", amounts, x.shape());
  Tensor result = x;
  Padding padding{{}, options.value};
  for (std::size_t i = 0; i < amounts.size(); i += 2) {
    const std::int64_t dim = -1 - static_cast<std::int64_t>(i / 2);
    const auto [least, most] = std::minmax(amounts[i], amounts[i + 1]);
    check(least >= -limit && most <= limit &&
              x.size(dim) + std::min<std::int64_t>(least, 0) + std::min<std::int64_t>(most, 0) >= 0,
          "pad: amounts {} do not fit shape {}", amounts, x.shape());
    if (options.mode != PadMode::constant) {
      if (least != 0 || most != 0) result = pad_from_within(result, dim, amounts[i], amounts[i + 1], options.mode);
      continue;
    }
    if (least < 0) {
      result = result.slice(dim, std::max<std::int64_t>(-amounts[i], 0),
                            x.size(dim) + std::min<std::int64_t>(amounts[i + 1], 0));
    }
    for (const std::size_t side : {i, i + 1}) padding.amounts.push_back(std::max<std::int64_t>(amounts[side], 0));
  }
  return options.mode != PadMode::constant && result.identity() != x.identity()
             ? result
             : call_op(kConstantPad, {result}, padding);
}

Tensor tril(const Tensor& x, std::int64_t diagonal) {
  const auto [columns, crossing] = crossings("tril", x, diagonal);
  return call_op(kWhereAtMost, {x, columns, crossing});
}

Tensor triu(const Tensor& x, std::int64_t diagonal) {
  const auto [columns, crossing] = crossings("triu", x, diagonal);
  return call_op(kWhereAtMost, {x, crossing, columns});
}

Tensor pixel_shuffle(const Tensor& x, std::int64_t factor) {
  check(x.dim() >= 3 && factor > 0 && x.size(-3) % factor == 0 && x.size(-3) / factor % factor == 0,
        "pixel_shuffle: shape {} is not [..., C * {} * {}, H, W]", x.shape(), factor, factor);
  const std::int64_t channels = x.size(-3) / factor / factor;
  const Tensor cells = x.reshape(with_image_shape(x, {channels, factor, factor, x.size(-2), x.size(-1)}));
  const Tensor spread = cells.movedim(-2, -4).transpose(-2, -1);
  const std::int64_t height = x.size(-2) * factor;
  const std::int64_t width = x.size(-1) * factor;
  // Channels that lie last stay so, for the next convolution.
  if (x.stride(-3) == 1 && channels >= 8)
    return copied_as(spread.movedim(-5, -1), with_image_shape(x, {height, width, channels})).movedim(-1, -3);
  return copied_as(spread, with_image_shape(x, {channels, height, width}));
}

Tensor pixel_unshuffle(const Tensor& x, std::int64_t factor) {
  check(x.dim() >= 3 && factor > 0 && x.size(-2) % factor == 0 && x.size(-1) % factor == 0,
        "pixel_unshuffle: shape {} is not [..., C, H * {}, W * {}]", x.shape(), factor, factor);
  const std::int64_t height = x.size(-2) / factor;
  const std::int64_t width = x.size(-1) / factor;
  const Tensor cells = x.reshape(with_image_shape(x, {x.size(-3), height, factor, width, factor}));
  return copied_as(cells.transpose(-2, -1).movedim(-4, -2),
                   with_image_shape(x, {x.size(-3) * factor * factor, height, width}));
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors) {
  Shape shape;
  for (const Tensor& vector : vectors) {
    check(vector.dim() <= 1, "meshgrid: needs vectors, not a tensor of shape {}", vector.shape());
    shape.push_back(vector.numel());
  }
  std::vector<Tensor> grids;
  for (std::size_t d = 0; d < vectors.size(); ++d) {
    Shape line = Shape::filled(shape.size(), 1);
    line[d] = shape[d];
    grids.push_back(vectors[d].view(line).expand(shape));
  }
  return grids;
}

}  // namespace wick
