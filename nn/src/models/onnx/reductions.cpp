#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;
using Reduce = Tensor (*)(const Tensor&, const Dims&, bool);

/// Integers pass through f64, and are cut back afterwards.
Tensor real(const Tensor& x) { return is_floating_point(x.dtype()) ? x : x.to(DType::f64); }

template <bool IsMax>
Tensor extreme(const Tensor& x, const Dims& dims, bool keeps) {
  if (x.numel() == 0)
    return full_like(sum(x, dims, keeps).to(x.dtype()), IsMax ? lowest(x.dtype()) : highest(x.dtype()));
  return IsMax ? amax(x, dims, keeps) : amin(x, dims, keeps);
}

void add_reduction(Operators& table, const char* type, Reduce reduce, std::int64_t axes_move_in = 18) {
  table.add(type, {.optional = 1, .read = {1}}, [=](Settings& s) {
    return [reduce, keeps = s.flag("keepdims", true), may_skip = s.flag("noop_with_empty_axes"),
            axes_of = s.moved_list("axes", axes_move_in)](In in) {
      const Tensor x = in[0];
      const Integers axes = axes_of(in);
      // Over no axis, what an operator does to each element still happens.
      const Tensor result = axes.empty() && may_skip ? reduce(x.unsqueeze(-1), -1, false)
                                                     : reduce(x, Shape(std::span<const std::int64_t>(axes)), keeps);
      return is_floating_point(x.dtype()) ? result : result.to(x.dtype());
    };
  });
}

Function prepare_search(Settings& settings, bool largest) {
  return [search = largest ? argmax : argmin, axis = settings.integer("axis", 0),
          keeps = settings.flag("keepdims", true), takes_last = settings.flag("select_last_index")](In in) {
    const Tensor x = in[0];
    return takes_last ? x.size(axis) - 1 - search(flip(x, axis), axis, keeps) : search(x, axis, keeps);
  };
}

Function prepare_cumsum(Settings& settings) {
  return [excludes = settings.flag("exclusive"), reverses = settings.flag("reverse")](In in) {
    const std::int64_t axis = axis_of(in.raw(0), in.number(1).as<std::int64_t>());
    Tensor x = reverses ? flip(in[0], axis) : in[0];
    if (excludes && x.numel() > 0) x = cat({zeros_like(x.slice(axis, 0, 1)), x.slice(axis, 0, -1)}, axis);
    const Tensor sums = cumsum(x, axis).to(x.dtype());
    return reverses ? flip(sums, axis) : sums;
  };
}

Function prepare_top_k(Settings& settings) {
  settings.flag("sorted");  // it always is
  return [axis = settings.integer("axis", -1), largest = settings.flag("largest", true)](In in) {
    const ValuesAndIndices best = topk(in[0], in.number(1).as<std::int64_t>(), axis, largest);
    return std::vector{best.values, best.indices};
  };
}

/// Before opset 13 it spans all the dimensions from its axis on.
Function prepare_softmax(Settings& settings, Tensor (*apply)(const Tensor&, std::int64_t)) {
  const bool spans = settings.opset < 13;
  return [=, axis = settings.integer("axis", spans ? 1 : -1)](In in) {
    const Tensor x = in[0];
    return spans ? apply(x.flatten(axis), -1).reshape(x.shape()) : apply(x, axis);
  };
}

Tensor over_pixels(const Tensor& x, Reduce reduce) {
  Dims pixels;
  for (std::int64_t d = 2; d < x.dim(); ++d) pixels.push_back(d);
  return pixels.empty() ? x : reduce(x, pixels, true).to(x.dtype());
}

}  // namespace

void add_reduction_operators(Operators& table) {
  using X = const Tensor&;
  using Along = const Dims&;
  add_reduction(table, "ReduceSum", sum, 13);
  add_reduction(table, "ReduceProd", prod);
  add_reduction(table, "ReduceMax", extreme<true>);
  add_reduction(table, "ReduceMin", extreme<false>);
  add_reduction(table, "ReduceMean", [](X x, Along dims, bool keeps) { return mean(real(x), dims, keeps); });
  add_reduction(table, "ReduceL1", [](X x, Along dims, bool keeps) { return sum(abs(x), dims, keeps); });
  add_reduction(table, "ReduceL2", [](X x, Along dims, bool keeps) { return norm(real(x), 2, dims, keeps); });
  add_reduction(table, "ReduceSumSquare", [](X x, Along dims, bool keeps) { return sum(square(x), dims, keeps); });
  add_reduction(table, "ReduceLogSumExp", [](X x, Along dims, bool keeps) { return logsumexp(real(x), dims, keeps); });
  table.add_plain("GlobalAveragePool", {}, [](In in) { return over_pixels(in[0], mean); });
  table.add_plain("GlobalMaxPool", {}, [](In in) { return over_pixels(in[0], amax); });
  table.add("ArgMax", {}, [](Settings& s) { return prepare_search(s, true); });
  table.add("ArgMin", {}, [](Settings& s) { return prepare_search(s, false); });
  table.add("CumSum", {.required = 2, .read = {1}}, prepare_cumsum);
  table.add("TopK", {.required = 2, .outputs = 2, .read = {1}}, prepare_top_k);
  table.add("Softmax", {}, [](Settings& s) { return prepare_softmax(s, softmax); });
  table.add("LogSoftmax", {}, [](Settings& s) { return prepare_softmax(s, log_softmax); });
}

}  // namespace wick::onnx
