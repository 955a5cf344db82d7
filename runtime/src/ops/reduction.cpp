#include "reduction.h"

#include <wick/backward.h>
#include <wick/internal/check.h>
#include <wick/internal/indexing.h>
#include <wick/internal/precision.h>
#include <wick/ops/logic.h>

namespace wick {
namespace {

/// For reductions that pick an element, and so need one.
OutputSpecs infer_selection(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    check(shape[d] > 0 || !call.attributes_as<ReductionAttributes>().reduces(d),
          "{}: dimension {} of shape {} is empty, so there is no element to pick", call.op.name, d, shape);
  }
  return infer_reduction(call);
}

constinit const Op kSum{
    .name = "sum",
    .infer = infer_reduction,
    .gradient = [](Backward& b) { b.set(0, b.grad().to(b.input_spec(0).dtype).expand(b.input_spec(0).shape)); },
};

/// How many elements of a bool tensor hold in each of the reduction's groups.
Tensor count(const Tensor& mask, const Backward& b) {
  return call_op(kSum, {mask}, ReductionAttributes{b.attributes_as<ReductionAttributes>().dims, DType::i64});
}

void prod_gradient(Backward& b);

constinit const Op kProd{.name = "prod", .infer = infer_reduction, .gradient = prod_gradient, .keeps = {.inputs = {0}}};

/// The product of the other elements, which dividing the whole product would not give where one is zero.
void prod_gradient(Backward& b) {
  const Tensor is_zero = b.input(0) == 0;
  // Looking would make a GPU wait.
  if (is_zero.device().is_cpu() && is_zero.has_data() && !any(is_zero).item<bool>())
    return b.set(0, b.grad() * call_op(kProd, {b.input(0)}, b.attributes_as<ReductionAttributes>()) / b.input(0));
  const Tensor factors = where(is_zero, 1, b.input(0));
  const Tensor others = call_op(kProd, {factors}, b.attributes_as<ReductionAttributes>()) / factors;
  b.set(0, where(count(is_zero, b) == is_zero, b.grad() * others, 0));
}

void extremum_gradient(Backward& b) {
  const Tensor wins = b.input(0) == b.output();
  b.set(0, wins * (b.grad() / count(wins, b)));
}

constexpr Keeps kBothEnds{.inputs = {0}, .outputs = {0}};

constinit const Op kAmax{.name = "amax", .infer = infer_selection, .gradient = extremum_gradient, .keeps = kBothEnds};
constinit const Op kAmin{.name = "amin", .infer = infer_selection, .gradient = extremum_gradient, .keeps = kBothEnds};
constinit const Op kArgmax{.name = "argmax", .infer = infer_selection};
constinit const Op kArgmin{.name = "argmin", .infer = infer_selection};

void cumsum_gradient(Backward& b);

constinit const Op kCumsum{
    .name = "cumsum",
    .infer = [](const OpCall& call) -> OutputSpecs {
      TensorSpec spec = call.inputs[0].spec().packed();
      spec.dtype = call.attributes_as<ScanAttributes>().dtype;
      return {spec};
    },
    .gradient = cumsum_gradient,
};

void cumsum_gradient(Backward& b) {
  ScanAttributes scan = b.attributes_as<ScanAttributes>();
  scan.reversed = !scan.reversed;
  b.set(0, call_op(kCumsum, {b.grad()}, scan));
}

DType total_dtype(const Tensor& x) { return is_floating_point(x.dtype()) ? full_precision_dtype(x) : DType::i64; }

Tensor reduce(const Op& op, const Tensor& x, const Dims& dims, bool keepdim, DType dtype) {
  const ReductionAttributes reduction = reduction_over(op.name, x, dims, dtype);
  return finish_reduction(call_op(op, {x}, reduction), reduction, keepdim);
}

Tensor position_of(const Op& op, const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  if (dim) return reduce(op, x.detach(), *dim, keepdim, DType::i64);
  return position_of(op, x.flatten(), 0, false).view(Shape::filled(keepdim ? x.shape().size() : 0, 1));
}

ValuesAndIndices extremum(const Op& op, const Tensor& x, std::int64_t dim, bool keepdim) {
  const Tensor indices = position_of(op, x, dim, true);
  const Tensor values = gather_found(x, dim, indices);
  return {keepdim ? values : values.squeeze(dim), keepdim ? indices : indices.squeeze(dim)};
}

}  // namespace

ReductionAttributes reduction_over(std::string_view op, const Tensor& x, const Dims& dims, DType dtype) {
  ReductionAttributes reduction{.dims = dims.empty() ? ~0U : 0U, .dtype = dtype};
  for (const std::int64_t dim : dims) {
    const std::size_t d = wrap_dim(op, dim, x.shape().size());
    check(!reduction.reduces(d), "{}: dimensions {} name one of them twice", op, Shape(dims));
    reduction.dims |= 1U << d;
  }
  return reduction;
}

Dims reduced_dims(const Tensor& x, const ReductionAttributes& reduction) {
  Dims dims;
  for (std::int64_t d = 0; d < x.dim(); ++d) {
    if (reduction.reduces(d)) dims.push_back(d);
  }
  return dims;
}

double reduced_count(const Shape& shape, const ReductionAttributes& reduction) {
  double count = 1;
  for (std::size_t d = 0; d < shape.size(); ++d) count *= reduction.reduces(d) ? static_cast<double>(shape[d]) : 1;
  return count;
}

OutputSpecs infer_reduction(const OpCall& call) {
  const auto& reduction = call.attributes_as<ReductionAttributes>();
  const TensorSpec& x = call.inputs[0].spec();
  Shape shape = x.shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (reduction.reduces(d)) shape[d] = 1;
  }
  return {TensorSpec::contiguous(shape, reduction.dtype, x.device)};
}

Tensor finish_reduction(const Tensor& result, const ReductionAttributes& reduction, bool keepdim) {
  if (keepdim) return result;
  Shape kept;
  for (std::size_t d = 0; d < result.shape().size(); ++d) {
    if (!reduction.reduces(d)) kept.push_back(result.shape()[d]);
  }
  return result.view(kept);
}

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) { return reduce(kSum, x, dims, keepdim, total_dtype(x)); }
Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) { return reduce(kProd, x, dims, keepdim, total_dtype(x)); }
Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return reduce(kAmax, x, dims, keepdim, x.dtype()); }
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return reduce(kAmin, x, dims, keepdim, x.dtype()); }

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  check(is_floating_point(x.dtype()), "mean: needs a floating tensor, not {}; convert it with to()", x.dtype());
  // A 16-bit sum could overflow where the mean does not.
  const ReductionAttributes reduction = reduction_over("mean", x, dims, statistics_dtype(x.dtype()));
  const Tensor total = finish_reduction(call_op(kSum, {x}, reduction), reduction, keepdim);
  return (total / reduced_count(x.shape(), reduction)).to(full_precision_dtype(x));
}

Tensor cumsum(const Tensor& x, std::int64_t dim) {
  return call_op(kCumsum, {x}, ScanAttributes{wrap_dim("cumsum", dim, x.shape().size()), total_dtype(x)});
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  const std::int64_t added = x.dim() - std::ssize(shape);
  Dims dims;
  for (std::int64_t d = 0; d < x.dim() || added < 0; ++d) {
    check(added >= 0 && (d < added || shape[d - added] == 1 || shape[d - added] == x.shape()[d]),
          "a gradient or sum of shape {} cannot be reduced to shape {}", x.shape(), shape);
    if (d < added || shape[d - added] != x.shape()[d]) dims.push_back(d);
  }
  return sum(x, dims, true).view(shape);
}

Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  return position_of(kArgmax, x, dim, keepdim);
}
Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  return position_of(kArgmin, x, dim, keepdim);
}
ValuesAndIndices max(const Tensor& x, std::int64_t dim, bool keepdim) { return extremum(kArgmax, x, dim, keepdim); }
ValuesAndIndices min(const Tensor& x, std::int64_t dim, bool keepdim) { return extremum(kArgmin, x, dim, keepdim); }

Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  return sum(x.detach().to(DType::boolean), dims, keepdim) != 0;
}
Tensor all(const Tensor& x, const Dims& dims, bool keepdim) { return sum(logical_not(x), dims, keepdim) == 0; }

}  // namespace wick
