#include "../support/data_parallel.h"

#include <wick/wick.h>

#include <mutex>
#include <set>

#include "../support/models.h"

namespace wick::test {
namespace {

/// Three devices in host memory, with the CPU's kernels.
const std::vector<Device>& trio() {
  static const std::vector<Device> devices = [] {
    std::vector<std::unique_ptr<Allocator>> allocators(3);
    std::generate(allocators.begin(), allocators.end(), make_host_allocator);
    auto backend = std::make_unique<Backend>("trio", std::move(allocators));
    const Backend& cpu = backend_of(Device::cpu());
    for (const std::string& name : cpu.kernel_names()) backend->set_kernel(name, *cpu.find_kernel(name));
    register_backend(std::move(backend));
    return select_devices("trio:0,1,2");
  }();
  return devices;
}

/// Returns its input scaled, a sum, and the device that it ran on.
struct Witness : nn::ModuleBase<Witness> {
  TensorTree forward(const TensorTree& inputs) {
    const Tensor x = inputs.at("x").tensor();
    return TensorTree::named(
        {{"scaled", x * inputs.at("scale").tensor()}, {"sum", sum(x)}, {"where", full_like(x, x.device().index())}});
  }
};

TEST_CASE("DataParallel gives the results and gradients of one device") { check_data_parallel(trio()); }

TEST_CASE("DataParallel splits trees along any dimension, copies scalars and stacks them") {
  nn::DataParallel parallel(std::make_shared<Witness>(), {.devices = trio(), .output_device = Device::cpu(), .dim = 1});
  const TensorTree result = parallel(TensorTree::named({{"x", arange(5.0).view({1, 5})}, {"scale", full({}, 2.0)}}));
  CHECK(values(result.at("scaled").tensor()) == Values{0, 2, 4, 6, 8});
  CHECK(values(result.at("sum").tensor()) == Values{1, 5, 4});
  CHECK(values(result.at("where").tensor()) == Values{0, 0, 1, 1, 2});
  CHECK(result.at("where").tensor().device() == Device::cpu());
  CHECK_FAILS("do not split alike", parallel(TensorTree::named({{"x", ones({1, 5})}, {"scale", ones({1, 1})}})));
  CHECK_FAILS("trio:1 is listed twice", nn::DataParallel(std::make_shared<Witness>(), {{trio()[1], trio()[1]}}));
}

TEST_CASE("without a GPU, DataParallel just runs its module" * doctest::skip(cuda::is_available())) {
  const auto layer = std::make_shared<nn::Linear>(3, 2);
  const Tensor x = randn({5, 3});
  CHECK(equal(nn::DataParallel(layer)(x), (*layer)(x)));
}

TEST_CASE("DataParallel's copies follow the caller's modes, draw their own numbers, and leave buffers to the first") {
  const auto norm = std::make_shared<nn::BatchNorm1d>(1, nn::BatchNormOptions{.momentum = 1.0});
  nn::DataParallel normalising(norm, {trio()});
  CHECK(!smart_inference_mode(std::ref(normalising))(arange(6.0).view({6, 1})).requires_grad());
  CHECK(values(norm->running_mean) == Values{0.5});

  nn::DataParallel dropping(std::make_shared<nn::Dropout>(), {trio()});
  const auto draw = [&] { return dropping(ones({3, 64})).cpu(); };
  manual_seed(1);
  const Tensor first = draw();
  CHECK((!equal(first[0], first[1]) && !equal(first[1], first[2]) && !equal(draw()[2], first[2])));
  manual_seed(1);
  CHECK(equal(draw(), first));
}

TEST_CASE("DataParallel keeps its copies for inference until the weights change") {
  const auto layer = std::make_shared<nn::Linear>(64, 64);
  nn::DataParallel parallel(std::make_shared<nn::Compiled>(layer), {trio()});
  parallel.eval();
  const InferenceMode inference;
  const Tensor x = randn({6, 64}, trio()[0]);
  for (int round = 0; round < 2; ++round) {
    layer->weight *= 2;
    parallel(x);
    const std::uint64_t before = allocator_of(trio()[2]).stats().allocations;
    CHECK(relative_error(parallel(x), (*layer)(x)) < 1e-6);
    CHECK(allocator_of(trio()[2]).stats().allocations - before == 2);  // its input and its output
  }
}

TEST_CASE_FIXTURE(TemporaryFolder, "EMA, fusion, FLOP counting and checkpoints see through the parallel wrappers") {
  const std::shared_ptr<nn::Module> plain = load_model("convnet");
  randomise_norms(*plain);
  const Shape shape{6, 1, 28, 28};
  const Tensor x = randn(shape);
  const InferenceMode inference;
  const auto spread = std::make_shared<nn::DataParallel>(plain->clone(), nn::DataParallelOptions{trio()});
  for (const std::shared_ptr<nn::Module>& wrapped : std::vector<std::shared_ptr<nn::Module>>{
           spread, std::make_shared<nn::Compiled>(spread), std::make_shared<nn::DistributedDataParallel>(spread)}) {
    CHECK((is_parallel(*wrapped) && unwrap_model(*wrapped).type_name() == plain->type_name()));
    CHECK(get_flops(*wrapped, shape) == get_flops(*plain, shape));
    const std::shared_ptr<nn::Module> fused = fuse(*wrapped, shape);
    CHECK(get_num_params(*fused) == get_num_params(*fuse(*plain, shape)));
    CHECK(relative_error((*fused)(x), (*plain)(x)) < 1e-5);
    ModelEMA average(*wrapped);
    CHECK((average.update(*wrapped) && !is_parallel(*average.ema)));
    save_model(*wrapped, path() / "saved.safetensors");
    CHECK(equal((*load_model(path() / "saved.safetensors"))(x), (*plain)(x)));
  }
}

/// What each batch of a rank's first epoch holds.
std::vector<Values> batches_of(std::int64_t samples, std::int64_t batch, const data::DistributedSampler& sampler) {
  std::vector<Values> batches;
  const auto numbers = std::make_shared<data::TensorDataset>(std::vector{arange(samples)});
  for (const TensorTree& own : data::DataLoader(numbers, {.batch_size = batch, .sampler = sampler}))
    batches.push_back(values(own[0].tensor()));
  return batches;
}

TEST_CASE("the distributed sampler pads for training, and counts each sample once for validation") {
  CHECK(batches_of(7, 2, {.rank = 2, .world_size = 3}) == std::vector<Values>{{2, 5}, {1}});
  CHECK(batches_of(7, 2, {.rank = 2, .world_size = 3, .pads = false}) == std::vector<Values>{{2, 5}});
  CHECK(batches_of(7, 2, {.rank = 0, .world_size = 3, .pads = false}) == std::vector<Values>{{0, 3}, {6}});
  CHECK(batches_of(9, 4, {.rank = 1, .world_size = 3, .splits_batches = true}) ==
        std::vector<Values>{{1}, {4, 7}, {8}});
  CHECK(batches_of(1, 4, {.rank = 1, .world_size = 2, .pads = false}).empty());
  CHECK_FAILS("no rank 3 among 3", batches_of(7, 2, {.rank = 3, .world_size = 3}));
}

TEST_CASE("ranks see between them the shuffled and augmented batches of one process") {
  const auto numbers = std::make_shared<data::TensorDataset>(std::vector{arange(24.0)});
  const auto two_epochs = [&](std::int64_t batch, const data::DistributedSampler& sampler) {
    const auto jitter = [](const TensorTree& sample) { return sample[0].tensor() + rand({}); };
    data::DataLoader loader(numbers, {.batch_size = batch, .shuffle = true, .transform = jitter, .sampler = sampler});
    std::vector<Tensor> batches;
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const TensorTree& own : loader) batches.push_back(own.tensor());
    }
    return stack(batches);
  };
  const Tensor joint = two_epochs(6, {});
  for (int rank = 0; rank < 3; ++rank) {
    manual_seed(rank);
    CHECK(equal(two_epochs(2, {rank, 3}), joint.slice(1, rank, 6, 3)));
  }
}

TEST_CASE("hooks after accumulation and callbacks at the end belong to backward, and not to grad") {
  const Tensor x = ones({2}).requires_grad_();
  Values seen;
  x.register_post_accumulate_grad_hook([&] {
    seen.push_back(x.grad()[0].item<double>());
    autograd::queue_callback([&] { seen.push_back(-1); });
  });
  autograd::grad({sum(x * 5)}, {x});
  for (int pass = 0; pass < 2; ++pass) sum(x * 2 + x).backward();
  CHECK(seen == Values{3, -1, 6, -1});
  CHECK(!autograd::queue_callback([] {}));
}

}  // namespace
}  // namespace wick::test
