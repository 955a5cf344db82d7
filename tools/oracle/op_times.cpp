// Usage: op_times SIDE LAYOUT THREADS. Lists ops as Python spells them, up to an empty line. Then, for each op's number
// that it reads, it prints the least nanoseconds of the op and of its gradient, or 0 if it has none.
#include <wick/wick.h>

#include <chrono>
#include <iostream>

namespace {

using namespace wick;

Tensor first_of(const Tensor& result) { return result; }
Tensor first_of(const ValuesAndIndices& result) { return result.values; }

double least_nanoseconds(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::milliseconds(4);
  std::chrono::duration<double, std::nano> least = std::chrono::hours(1);
  for (int run = 0; run < 2 || Clock::now() < end; ++run) {
    const auto start = Clock::now();
    work();
    least = std::min<decltype(least)>(least, Clock::now() - start);
  }
  return least.count();
}

struct Row {
  const char* python;
  std::function<Tensor()> op;
};

void serve(const std::vector<Row>& rows, const std::vector<Tensor>& leaves) {
  for (const Row& row : rows) std::cout << row.python << '\n';
  std::cout << std::endl;
  for (std::size_t number = 0; std::cin >> number;) {
    const auto& op = rows.at(number).op;
    const Tensor result = op();
    const Tensor seed = ones_like(result);
    const double backward = !result.requires_grad() ? 0 : least_nanoseconds([&] {
      for (const Tensor& leaf : leaves) leaf.set_grad({});
      autograd::backward({result}, {seed}, {.retain_graph = true});
    });
    const NoGrad no_grad;
    std::cout << least_nanoseconds(op) << ' ' << backward << std::endl;
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const std::int64_t side = std::stoi(arguments[1]);
  const bool is_strided = std::string_view(arguments[2]) == "transposed";
  set_num_threads(std::stoi(arguments[3]));

  const auto matrix = [&](const Tensor& values) { return is_strided ? values.t() : values; };
  std::vector<Tensor> leaves;
  const auto leaf = [&](const Tensor& values) { return leaves.emplace_back(values.detach().requires_grad_()); };
  constexpr DType f16 = DType::f16;
  constexpr DType f32 = DType::f32;
  constexpr DType i64 = DType::i64;
  const Tensor a = leaf(matrix(randn({side, side})));
  const Tensor b = leaf(randn({side, side}));
  const Tensor p = leaf(matrix(rand({side, side}) * 0.8 + 0.1));
  const Tensor row = leaf(randn({side}));
  const Tensor half = leaf(a.to(f16));
  const Tensor brain = leaf(a.to(DType::bf16));
  const Tensor wide = leaf(a.to(DType::f64));
  const Tensor mask = a > 0;
  const Tensor index = matrix(randint(0, side, {side, side}));
  const Tensor bytes = index.to(DType::u8);
  const Tensor picks = randint(0, side, {side});
  const std::int64_t edge = std::max<std::int64_t>(side / 16, 4);
  const Tensor images = leaf(
      randn({4, edge, edge, edge}).contiguous(is_strided ? MemoryFormat::channels_last : MemoryFormat::contiguous));
  const Tensor filters = leaf(randn({edge, edge, 3, 3}));
  const Tensor grid = leaf(rand({4, edge, edge, 2}) * 2 - 1);
  const Tensor heads = leaf(randn({edge, 2 * edge, edge}));
  const std::vector pair{a, b};
  const Dims length = side;
  const Dims last = 1;
  const Shape margins{1, 1, 1, 1};

  // clang-format off
#define SPELT(python, ...) {python, [&] { return first_of(__VA_ARGS__); }}
#define OP(...) SPELT(#__VA_ARGS__, __VA_ARGS__)
  serve({
    OP(neg(a)), OP(abs(a)), OP(sign(a)), OP(floor(a)), OP(ceil(a)), OP(trunc(a)), OP(round(a)), OP(exp(a)),
    OP(expm1(a)), OP(erf(a)), OP(sin(a)), OP(cos(a)), OP(tan(a)), OP(atan(a)), OP(sinh(a)), OP(cosh(a)), OP(tanh(a)),
    OP(sigmoid(a)), OP(relu(a)), OP(relu6(a)), OP(leaky_relu(a)), OP(elu(a)), OP(gelu(a)), OP(silu(a)), OP(mish(a)),
    OP(softplus(a)), OP(logsigmoid(a)), OP(hardswish(a)), OP(hardsigmoid(a)), OP(isnan(a)), OP(isfinite(a)),
    OP(nan_to_num(a)), OP(tril(a)), OP(triu(a)), OP(sum(a)), OP(mean(a)), OP(norm(a)), OP(nonzero(a)),
    OP(rand_like(a)), OP(randn_like(a)), OP(zeros_like(a)), OP(dropout(a)), OP(sort(a)), OP(log(p)), OP(log1p(p)),
    OP(log2(p)), OP(sqrt(p)), OP(rsqrt(p)), OP(reciprocal(p)), OP(asin(p)), OP(acos(p)), OP(a + b), OP(a - row),
    OP(a * 2.0), OP(a / p), OP(a > b), OP(a == b), OP(pow(p, 2.5)), OP(pow(p, b)), OP(pow(a, 2.0)), OP(atan2(a, b)),
    OP(maximum(a, b)), OP(remainder(a, 0.3)), OP(floor_divide(a.detach(), 0.3)), OP(clamp(a, 0.0, 1.0)), OP(addcmul(a, b, p)),
    OP(lerp(a, b, p)), OP(where(mask, a, b)), OP(masked_fill(a, mask, 0.0)), OP(mask & mask), OP(index + index),
    OP(index * 3), OP(floor_divide(index, 7)), OP(bytes.to(f32)), OP(a.to(i64)), OP(a.to(f16)), OP(half + half),
    OP(brain * brain), OP(wide + wide), OP(exp(wide)), OP(sum(a, 0)), OP(sum(a, 1)), OP(sum(mask)), OP(sum(index)),
    OP(prod(p, 1)), OP(any(mask, 1)), OP(amax(a, 0)), OP(amax(a, 1)), OP(argmax(a, 0)), OP(argmax(a, 1)),
    OP(var(a, 1)), OP(logsumexp(a, 1)), OP(cumsum(a, 0)), OP(cumsum(a, 1)), OP(softmax(a, 0)), OP(softmax(a, 1)),
    OP(log_softmax(a, 1)), OP(layer_norm(a, length)), OP(rms_norm(a, length)), OP(normalize(a)),
    OP(cosine_similarity(a, b)), OP(topk(a, 5)), OP(a.t().contiguous()), OP(bytes.t().contiguous()),
    OP(half.t().contiguous()), OP(cat(pair, 1)), OP(stack(pair)), OP(flip(a, last)), OP(roll(a, 3, 1)),
    OP(repeat_interleave(a, 2, 1)), OP(index_select(a, 0, picks)), OP(index_select(a, 1, picks)),
    OP(gather(a, 1, index)), OP(scatter(a, 1, index, b)), OP(scatter_add(a, 1, index, b)),
    OP(index_add(a, 0, picks, b)), OP(embedding(picks, a)), OP(masked_select(a, mask)), OP(one_hot(picks)),
    OP(matmul(a, b)), OP(matmul(a, row)), OP(matmul(row, a)), OP(matmul(wide, wide)), OP(matmul(brain, brain)),
    OP(linear(a, b, row)), OP(outer(row, row)), OP(dot(row, row)), OP(bmm(heads, heads.transpose(1, 2))),
    OP(scaled_dot_product_attention(images, images, images)), OP(conv2d(images, filters)),
    OP(conv_transpose2d(images, filters)), OP(max_pool2d(images, 2)), OP(avg_pool2d(images, 2)),
    OP(adaptive_avg_pool2d(images, 3)), OP(group_norm(images, 2)), OP(pixel_shuffle(images, 2)),
    OP(pad(images, margins)), OP(cross_entropy(a, picks)), OP(mse_loss(a, b)), OP(l1_loss(a, b)),
    OP(smooth_l1_loss(a, b)), OP(binary_cross_entropy_with_logits(a, p)),
    SPELT("interpolate(images, scale_factor=2)", interpolate(images, {.scale_factor = {2}})),
    SPELT("interpolate(images, scale_factor=2, mode='bilinear')", interpolate(images, {.scale_factor = {2}, .mode = InterpolateMode::bilinear})),
    SPELT("batch_norm(images, None, None, training=True)", batch_norm(images, {}, {}, {}, {}, {.training = true})),
    SPELT("grid_sample(images, grid, align_corners=False)", grid_sample(images, grid)),
  }, leaves);
  // clang-format on
}
