#include <wick/wick.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "../support/testing.h"

namespace wick::test {
namespace {

std::shared_ptr<nn::Module> small_model() {
  return std::make_shared<nn::Sequential>(
      nn::Sequential{nn::Conv2d(3, 4, 1), nn::BatchNorm2d(4), nn::Dropout(), nn::ReLU()});
}

KeyAverages::Row row_of(const KeyAverages& averages, std::string_view start) {
  for (const KeyAverages::Row& row : averages.rows) {
    if (row.key.starts_with(start)) return row;
  }
  FAIL("there is no row ", std::string(start), " in ", averages.table());
  return {};
}

TEST_CASE_FIXTURE(TemporaryFolder, "the profiler records each op's time, shapes and memory, in both passes") {
  const auto model = small_model();
  const Tensor x = ones({2, 3, 5, 5});
  Profiler profiler;
  {
    const RecordFunction label("a \"step\"\n");
    sum((*model)(x)).backward();
    CHECK_FAILS("expects 3", (*model)(ones({1, 1, 5, 5})));
  }
  const KeyAverages ops = profiler.key_averages();
  const KeyAverages::Row gradient = row_of(ops, "conv2d_weight_gradient");
  CHECK((gradient.calls == 1 && gradient.flops == 1200 && gradient.bytes == 48 && gradient.self_seconds > 0));
  CHECK(row_of(ops, "batch_norm").self_seconds < row_of(ops, "batch_norm").seconds);
  CHECK(ops.total().seconds <= row_of(ops, "a \"step\"").seconds);
  CHECK(row_of(profiler.key_averages(GroupBy::op_and_shapes), "conv2d [2, 3, 5, 5] [4, 3, 1, 1]").bytes == 800);
  CHECK(row_of(profiler.key_averages(GroupBy::scope), "Sequential.0").flops == 2400);
  CHECK(ops.sorted(SortBy::total_time)[0].key.starts_with("a \"step"));
  const std::string table = ops.table({.sort_by = SortBy::flops, .row_limit = 2});
  CHECK((std::count(table.begin(), table.end(), '\n') == 4 && table == Containing{"\nconv2d_weight_gradient "}));

  profiler.export_chrome_trace(path() / "trace.json");
  const auto events = nlohmann::json::parse(read_file(path() / "trace.json")).at("traceEvents");
  REQUIRE(events.size() == profiler.events().size());
  CHECK((events[0]["name"] == "a \"step\"\n" && events[2]["name"] == "Sequential.0" && events[3]["name"] == "conv2d"));
  CHECK((events[3]["ph"] == "X" && events[3]["ts"] >= events[2]["ts"] && events[3]["dur"] <= events[2]["dur"]));
}

TEST_CASE("the profiler copes with scopes that outlast its report, or began before it") {
  FlopCounterMode counter;
  std::optional<RecordFunction> earlier("earlier");
  Profiler profiler;
  earlier.reset();
  const RecordFunction label("open");
  exp(ones({9}));
  for (const KeyAverages::Row& row : profiler.key_averages().rows)
    CHECK((row.self_seconds >= 0 && row.key != "earlier"));
  CHECK(row_of(profiler.key_averages(), "open").seconds > 0);
}

TEST_CASE("the profiler sees a compiled model's own steps") {
  nn::Compiled model(small_model());
  const InferenceMode inference;
  const Tensor x = ones({2, 3, 5, 5});
  model.eval()(x);
  Profiler profiler;
  model(x);
  const ProfileEvent step = profiler.events().back();
  CHECK((step.kind == ProfileEvent::Kind::step && step.name == "conv2d+addcmul+relu" && step.scope == "Sequential.0"));
  CHECK((step.costs.flops == 1200 && step.costs.bytes == 800 && !step.algorithm.empty()));
  FlopCounterMode counter;
  model(x);
  CHECK(counter.get_total_flops() == 1200);
}

TEST_CASE("profile_ops gives a row for each input and op, and leaves all as it was") {
  const auto model = small_model();
  const NamedTensors before = model->clone()->state_dict();
  const Tensor x = full({2, 3, 64, 64}, -1.0);
  const auto block = default_generator().position().block;
  const auto rows =
      profile_ops({x, ones({2})}, {model, nn::ReLU(true), [](const Tensor& y) { return y > 0; }}, {.n = 3});
  REQUIRE(rows.size() == 6);
  CHECK(
      (rows[0].parameters == 24 && rows[0].gflops == 196'608e-9 && rows[0].forward_ms > 0 && rows[0].backward_ms > 0));
  CHECK((rows[0].output_shapes == std::vector<Shape>{{2, 4, 64, 64}} && rows[0].peak_bytes > 3 * 131'072));
  CHECK((rows[1].backward_ms && !rows[2].backward_ms && rows[2].error.empty()));
  CHECK((rows[3].error == Containing{"conv2d"} && rows[3].parameters == 0 && rows[4].error.empty()));
  CHECK(to_string(rows) == Containing{rows[3].error});
  for (const auto& [key, tensor] : model->state_dict())
    CHECK((equal(tensor, before.at(key)) && !tensor.grad().defined()));
  CHECK((amax(x).item<int>() == -1 && !x.requires_grad() && default_generator().position().block == block));

  CHECK(profile_ops({x}, {model}, {.max_num_obj = 4096})[0].error == Containing{"'stride'"});
  model->attributes["stride"] = std::vector<std::int64_t>{8};
  CHECK(profile_ops({x}, {model}, {.n = 3, .max_num_obj = 4096})[0].peak_bytes ==
        rows[0].peak_bytes + 2 * 4096 * 64 * 4);
}

TEST_CASE("the throughput benchmark shares its calls among threads") {
  std::atomic<int> calls{0};
  nn::Linear model(2, 2);
  model.register_forward_hook([&](auto& /*module*/, auto& /*x*/, TensorTree& y) {
    calls += !y.tensor().requires_grad() && y.tensor().dtype() == DType::f16 ? 1 : 0;
  });
  ThroughputBenchmark benchmark(model);
  CHECK_FAILS("call add_input", benchmark.benchmark());
  benchmark.add_input(ones({2}));
  CHECK_FAILS("call eval()", benchmark.benchmark({.num_calling_threads = 2}));
  model.eval();
  const Autocast half(Device::cpu(), DType::f16);
  const ExecutionStats stats = benchmark.benchmark({.num_calling_threads = 3, .num_warmup_iters = 2, .num_iters = 50});
  CHECK((calls == 56 && stats.num_iters == 50 && stats.latency_avg_ms > 0));
  CHECK(stats.iters_per_second * stats.total_time_seconds == doctest::Approx(50));
  CHECK(to_string(stats).starts_with("50 calls in "));
  benchmark.add_input(ones({3}));
  CHECK_FAILS("expects 2 features", benchmark.benchmark({.num_calling_threads = 3}));

  CHECK(format_time(std::chrono::milliseconds(1500)) == "1.500s");
  CHECK(format_time(std::chrono::microseconds(2500)) == "2.500ms");
  CHECK(format_time(std::chrono::nanoseconds(42)) == "0.042us");
}

}  // namespace
}  // namespace wick::test
