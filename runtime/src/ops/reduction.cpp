#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/pointwise.h>
#include <wick/ops/reduction.h>

namespace wick {
namespace {

OutputSpecs infer_reduction(const OpCall& call) {
  const auto& reduction = call.attributes_as<ReductionAttributes>();
  const TensorSpec& x = call.inputs[0].spec();
  Shape shape = x.shape;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    if (reduction.reduces(d)) shape[d] = 1;
  }
  return {TensorSpec::contiguous(shape, reduction.dtype, x.device)};
}

/// For reductions that pick an element, and so need one.
OutputSpecs infer_selection(const OpCall& call) {
  const Shape& shape = call.inputs[0].shape();
  for (std::size_t d = 0; d < shape.size(); ++d) {
    check(shape[d] > 0 || !call.attributes_as<ReductionAttributes>().reduces(d),
          "{}: dimension {} of shape {} is empty, so there is no element to pick", call.op.name, d, shape);
  }
  return infer_reduction(call);
}

constinit const Op kSum{.name = "sum", .infer = infer_reduction};
constinit const Op kAmax{.name = "amax", .infer = infer_selection};
constinit const Op kAmin{.name = "amin", .infer = infer_selection};
constinit const Op kArgmax{.name = "argmax", .infer = infer_selection};

ReductionAttributes reduction_over(std::string_view op, const Tensor& x, const Shape& dims, DType dtype) {
  ReductionAttributes reduction{.dims = dims.empty() ? ~0U : 0U, .dtype = dtype};
  for (const std::int64_t dim : dims) {
    const std::size_t d = wrap_dim(op, dim, x.shape().size());
    check(!reduction.reduces(d), "{}: dimensions {} name one of them twice", op, dims);
    reduction.dims |= 1U << d;
  }
  return reduction;
}

Tensor reduce(const Op& op, const Tensor& x, const ReductionAttributes& reduction, bool keepdim) {
  Tensor result = call_op(op, {x}, reduction);
  if (keepdim) return result;
  Shape kept;
  for (std::size_t d = 0; d < x.shape().size(); ++d) {
    if (!reduction.reduces(d)) kept.push_back(x.shape()[d]);
  }
  return result.view(kept);
}

}  // namespace

Tensor sum(const Tensor& x, const Shape& dims, bool keepdim) {
  return reduce(kSum, x, reduction_over("sum", x, dims, is_floating_point(x.dtype()) ? x.dtype() : DType::i64),
                keepdim);
}

Tensor mean(const Tensor& x, const Shape& dims, bool keepdim) {
  check(is_floating_point(x.dtype()), "mean: needs a floating tensor, not {}; convert it with to()", x.dtype());
  // A 16-bit sum could overflow where the mean does not.
  const ReductionAttributes reduction = reduction_over("mean", x, dims, promote_types(x.dtype(), DType::f32));
  std::int64_t count = 1;
  for (std::size_t d = 0; d < x.shape().size(); ++d) count *= reduction.reduces(d) ? x.shape()[d] : 1;
  return (reduce(kSum, x, reduction, keepdim) / count).to(x.dtype());
}

Tensor amax(const Tensor& x, const Shape& dims, bool keepdim) {
  return reduce(kAmax, x, reduction_over("amax", x, dims, x.dtype()), keepdim);
}

Tensor amin(const Tensor& x, const Shape& dims, bool keepdim) {
  return reduce(kAmin, x, reduction_over("amin", x, dims, x.dtype()), keepdim);
}

Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  if (dim) return reduce(kArgmax, x, reduction_over("argmax", x, {*dim}, DType::i64), keepdim);
  return argmax(x.flatten(), 0).view(Shape::filled(keepdim ? x.shape().size() : 0, 1));
}

}  // namespace wick
