#pragma once

#include <wick/op.h>
#include <wick/ops/reduction.h>

namespace wick {

ReductionAttributes reduction_over(std::string_view op, const Tensor& x, const Dims& dims, DType dtype);

/// The reduced dimensions of `x`; there must be one.
Dims reduced_dims(const Tensor& x, const ReductionAttributes& reduction);

/// How many elements go into each result.
double reduced_count(const Shape& shape, const ReductionAttributes& reduction);

OutputSpecs infer_reduction(const OpCall& call);

/// Drops the reduced dimensions of `result` unless `keepdim`.
Tensor finish_reduction(const Tensor& result, const ReductionAttributes& reduction, bool keepdim);

struct Moments {
  Tensor mean;
  Tensor variance;  ///< divided by the count
};

/// In one pass, keeping the dimensions.
Moments moments(const Tensor& x, const ReductionAttributes& reduction);

/// The sums of `weights` and of `weights * (x - center)`, in one pass, keeping the dimensions. `center` has their
/// shape and dtype, or is undefined for zero.
std::pair<Tensor, Tensor> centered_sums(const Tensor& weights, const Tensor& x, const Tensor& center,
                                        const ReductionAttributes& reduction);

}  // namespace wick
