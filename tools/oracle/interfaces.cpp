// Times one detector through each interface, in turns, at a small and a large size.
// Usage: interfaces MODEL THREADS

#include <wick/wick.h>
#include <wick/wick_c.h>

#include <algorithm>
#include <cstdio>

namespace {

constexpr int kTurns = 31;

void succeed(WickStatus status) {
  if (status != WICK_OK) throw std::runtime_error(wick_last_error());
}

void print_medians(std::int64_t side, const std::vector<std::function<void()>>& calls) {
  std::vector<std::vector<double>> times(calls.size());
  for (std::size_t turn = 0; turn < kTurns * calls.size(); ++turn) {
    const std::function<void()>& call = calls[turn % calls.size()];
    call();  // which brings its own memory into the cache
    const double start = wick::time_sync();
    call();
    times[turn % calls.size()].push_back(1e3 * (wick::time_sync() - start));
  }
  std::printf("| %ld |", side);
  for (std::vector<double>& own : times) {
    std::sort(own.begin(), own.end());
    std::printf(" %.2f |", own[kTurns / 2]);
  }
  std::puts("");
}

void time_size(const char* file, std::int64_t side) {
  const auto model = wick::load_model(file);
  const auto compiled = wick::attempt_compile(model, wick::Device::cpu());
  const wick::Predictor predictor(model, {.imgsz = side});
  const wick::Tensor photo = wick::randint(0, 256, {2 * side, 2 * side, 3}, wick::DType::u8);
  const wick::Tensor image = wick::rand({1, 3, side, side});

  WickModel* handle = nullptr;
  succeed(wick_model_load(file, nullptr, &handle));
  std::vector<float> values(image.numel(), 0.5F);
  const WickLayout layout{WICK_F32, 4, {1, 3, side, side}, {3 * side * side, side * side, side, 1}};
  WickTensor* input = nullptr;
  succeed(wick_tensor_from_blob(values.data(), &layout, nullptr, &input));
  const auto through_c = [&] {
    WickTensor* output = nullptr;
    succeed(wick_model_run(handle, &input, &output, nullptr));
    wick_tensor_free(output);
  };

  const wick::InferenceMode inference;
  print_medians(side, {[&] { (*model)(image); }, [&] { (*compiled)(image); }, through_c,
                       [&] { predictor(wick::Frame(photo, wick::PixelFormat::rgb)); }});
  wick_tensor_free(input);
  wick_model_free(handle);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  wick::set_num_threads(std::stoi(argv[2]));
  std::puts("| Pixels a side | Eager | Compiled | C API | Predictor |\n|---|---|---|---|---|");
  for (const std::int64_t side : {160, 640}) time_size(argv[1], side);
}
