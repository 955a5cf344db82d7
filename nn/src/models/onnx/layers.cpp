// Products, norms and attention.

#include <wick/internal/precision.h>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;

Tensor multiply(In in) {
  const Tensor a = in[0];
  // Only floating products have kernels, and f64 holds all of i32.
  if (!is_floating_point(a.dtype())) return matmul(a.to(DType::f64), in[1].to(DType::f64)).to(a.dtype());
  return matmul(a, in.like(1, a));
}

Function prepare_gemm(Settings& s) {
  return [alpha = s.real("alpha", 1), beta = s.real("beta", 1), turns_a = s.flag("transA"),
          turns_b = s.flag("transB")](In in) {
    const Tensor a = turns_a && in.raw(0).dim() > 1 ? in[0].transpose(-2, -1) : in[0];
    const Tensor weight = turns_b ? in.like(1, a) : in.like(1, a).t();
    const Tensor c = beta == 0 ? Tensor() : in.like(2, a);
    const bool is_bias = alpha == 1 && beta == 1 && c.defined() && c.shape() == Shape{weight.size(0)};
    Tensor product = linear(a, weight, is_bias ? c : Tensor());
    if (alpha != 1) product = product * alpha;
    return is_bias || !c.defined() ? product : product + (beta == 1 ? c : c * beta);
  };
}

Function prepare_einsum(Settings& settings) {
  return [equation = settings.find<std::string>("equation").value_or("")](In in) {
    const DType dtype = in[0].dtype();
    std::vector<Tensor> operands(in.size());
    for (std::size_t i = 0; i < in.size(); ++i)
      operands[i] = is_floating_point(dtype) ? in.like(i, in[0]) : in[i].to(DType::f64);
    const Tensor result = einsum(equation, operands);
    return is_floating_point(dtype) ? result : result.to(dtype);
  };
}

double epsilon_of(Settings& settings) {
  // Statistics are always in f32 or wider.
  if (settings.integer("stash_type", 1) == 11) settings.refuse("with statistics in f64");
  return settings.real("epsilon", 1e-5);
}

Function prepare_batch_norm(Settings& settings) {
  const bool trains = settings.flag("training_mode");
  if (settings.outputs > 1 && !trains) settings.refuse("with the statistics of training, before opset 14");
  return [trains, eps = epsilon_of(settings), kept = settings.real("momentum", 0.9)](In in) -> Results {
    const Tensor x = in[0];
    if (!trains) return batch_norm(x, in[3], in[4], in[1], in[2], {.eps = eps});
    const Tensor channels = x.detach().transpose(0, 1).flatten(1);
    return std::vector{batch_norm(x, {}, {}, in[1], in[2], {.training = true, .eps = eps}),
                       lerp(mean(channels, 1), in[3], kept), lerp(var(channels, 1, false), in[4], kept)};
  };
}

Function prepare_group_norm(Settings& settings) {
  return [groups = settings.required("num_groups"), eps = epsilon_of(settings)](In in) {
    const Tensor x = in[0];
    // In opset 18 there is a weight for each group.
    const auto by_channel = [&](const Tensor& values) {
      return groups > 0 && values.numel() == groups ? repeat_interleave(values, x.size(1) / groups, 0) : values;
    };
    return group_norm(x, groups, by_channel(in[1]), by_channel(in[2]), eps);
  };
}

/// Over the dimensions from `axis` on. The weight and the bias may broadcast.
Tensor normalize_from(const Tensor& x, std::int64_t axis, const Tensor& weight, const Tensor& bias, double eps,
                      bool centers = true) {
  const Shape shape(std::span(x.shape().data(), x.shape().size()).subspan(axis));
  const auto fits = [&](const Tensor& values) { return !values.defined() || values.shape() == shape; };
  if (fits(weight) && fits(bias))
    return centers ? layer_norm(x, shape, weight, bias, eps) : rms_norm(x, shape, weight, eps);
  const Tensor scaled = normalize_from(x, axis, {}, {}, eps, centers) * weight;
  return bias.defined() ? scaled + bias : scaled;
}

Function prepare_layer_norm(Settings& settings) {
  return
      [given = settings.integer("axis", -1), eps = epsilon_of(settings), outputs = settings.outputs](In in) -> Results {
        const Tensor x = in[0];
        const std::int64_t axis = axis_of(x, given);
        const Tensor result = normalize_from(x, axis, in[1], in[2], eps);
        if (outputs == 1) return result;
        Dims dims;
        for (std::int64_t d = axis; d < x.dim(); ++d) dims.push_back(d);
        return std::vector{result, mean(widened(x), dims, true), rsqrt(var(widened(x), dims, false, true) + eps)};
      };
}

/// Along one axis, with an optional weight and bias.
Function prepare_normalize(Settings& settings) {
  return [given = settings.required("axis"), eps = epsilon_of(settings)](In in) {
    const Tensor x = in[0];
    const std::int64_t last = x.dim() - 1;
    if (axis_of(x, given) == last && (in.has(1) || !in.has(2))) return normalize_from(x, last, in[1], in[2], eps);
    Tensor result = normalize_from(x.movedim(given, -1), last, {}, {}, eps).movedim(-1, given);
    if (in.has(1)) result = result * in[1];
    return in.has(2) ? result + in[2] : result;
  };
}

/// From queries, transposed keys, values and a mask, and fixed factors: of the queries, the keys and their product,
/// and a divisor of that.
Function prepare_attend(Settings& settings) {
  return [axis = settings.required("axis"), spans = settings.opset < 13, guards = settings.flag("guards")](In in) {
    const Tensor query = in[0];
    const Tensor keys = in.like(1, query);
    const Tensor values = in.like(2, query);
    const Tensor mask = in[3];
    const std::int64_t rank = query.dim();
    bool is_plain = rank >= 2 && keys.dim() == rank && values.dim() == rank && (axis == -1 || axis == rank - 1);
    double scale = 1;
    for (std::size_t i = 4; i < 8 && is_plain; ++i) {
      is_plain = !in.has(i) || (in.is_fixed(i) && in.raw(i).numel() == 1 && in.raw(i).dim() <= rank);
      if (is_plain) scale *= i < 7 ? in.number(i, 1).as<double>() : 1 / in.number(i, 1).as<double>();
    }
    if (is_plain && mask.defined()) {
      Shape scores = query.shape();
      scores.back() = keys.size(-1);
      is_plain = broadcast_shapes("Add", scores, mask.shape()) == scores && mask.dim() > 0;
    }
    if (is_plain && scale > 0)
      return scaled_dot_product_attention(query, keys.transpose(-2, -1), values, {mask, 0, false, scale});

    const auto times = [&](const Tensor& x, std::size_t i) { return in.has(i) ? x * in[i] : x; };
    Tensor scores = times(matmul(times(query, 4), times(keys, 5)), 6);
    if (in.has(7)) scores = scores / in[7];
    if (mask.defined()) scores = scores + mask;
    const Tensor weights = spans ? softmax(scores.flatten(axis), -1).reshape(scores.shape()) : softmax(scores, axis);
    return matmul(guards ? where(isnan(weights), 0, weights) : weights, values);
  };
}

Function prepare_attention(Settings& settings) {
  if (settings.real("softcap", 0) != 0) settings.refuse("with a softcap");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (settings.integer(side, -1) != -1) settings.refuse("with a window");
  }
  settings.integer("qk_matmul_output_mode", 0);  // of an output that is refused
  settings.integer("softmax_precision", 1);
  const std::array heads{settings.integer("q_num_heads", 1), settings.integer("kv_num_heads", 1)};
  return [heads, causal = settings.flag("is_causal"), scale = settings.find<double>("scale")](In in) {
    const bool is_flat = in.raw(0).dim() == 3;
    const auto by_head = [&](std::size_t i) {
      const Tensor x = in.like(i, in[0]);
      return is_flat ? x.unflatten(2, {heads[i == 0 ? 0 : 1], -1}).transpose(1, 2) : x;
    };
    const Tensor keys = by_head(1);
    Tensor mask = in[3];
    if (mask.defined() && mask.size(-1) < keys.size(-2))
      mask = pad(mask, {0, keys.size(-2) - mask.size(-1)}, {.value = lowest(mask.dtype())});
    const Tensor mixed = scaled_dot_product_attention(by_head(0), keys, by_head(2), {mask, 0, causal, scale, true});
    return is_flat ? mixed.transpose(1, 2).flatten(2) : mixed;
  };
}

}  // namespace

void add_layer_operators(Operators& table) {
  table.add_plain("MatMul", {.required = 2, .weights = {0, 1}}, multiply);
  table.add("Gemm", {.required = 2, .optional = 1, .weights = {0, 1, 2}}, prepare_gemm);
  table.add("Einsum", {1, kAnyNumber}, prepare_einsum);
  table.add("BatchNormalization", {.required = 5, .outputs = 3, .weights = {1, 2}, .since = 7}, prepare_batch_norm);
  table.add("GroupNormalization", {.required = 3, .weights = {1, 2}}, prepare_group_norm);
  table.add("LayerNormalization", {.required = 2, .optional = 1, .outputs = 3, .weights = {1, 2}}, prepare_layer_norm);
  table.add("InstanceNormalization", {.required = 3, .weights = {1, 2}}, [](Settings& s) {
    return [eps = epsilon_of(s)](In in) { return group_norm(in[0], in.raw(0).size(1), in[1], in[2], eps); };
  });
  table.add("RMSNormalization", {.required = 2, .weights = {1}}, [](Settings& s) {
    return [axis = s.integer("axis", -1), eps = epsilon_of(s)](In in) {
      return normalize_from(in[0], axis_of(in.raw(0), axis), in[1], {}, eps, false);
    };
  });
  table.add("Attention", {3, 1}, prepare_attention);
  table.add_plain(kLinear, {3}, [](In in) { return linear(in[0], in.like(1, in[0]).t(), in.like(2, in[0])); });
  table.add(kNormalize, {1, 2}, prepare_normalize);
  table.add(kAttend, {3, 5}, prepare_attend);
}

}  // namespace wick::onnx
