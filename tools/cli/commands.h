#pragma once

#include <wick/predictor.h>

#include <optional>
#include <string>
#include <vector>

namespace wick::cli {

inline constexpr std::int64_t kMostEpochs = 1'000'000;

/// What is not given comes from the run that is resumed, or else suits the data and the model.
struct TrainOptions {
  std::optional<std::string> data;
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> batch;
  std::optional<double> lr;
  std::optional<std::uint64_t> seed;
  std::optional<bool> flip;
  std::optional<std::int64_t> patience;
  std::optional<int> workers;
  bool halves_optimizer = false;
  bool syncs_norms = false;
  double save_every = 60;
  std::string out;
  bool resume = false;
};

/// The command line; each command reads the parts that it offers.
struct Options {
  std::string model;
  std::string weights;
  std::string key;
  std::optional<bool> end_to_end;
  std::string device;
  std::optional<int> threads;
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  bool eager = false;
  bool autotune = false;
  bool json = false;

  std::vector<std::string> images;
  PredictorOptions predictor;
  std::string input;
  std::string output;
  bool fuse = false;
  bool detailed = false;
  std::optional<int> runs;
  bool times_training = false;
  TrainOptions train;
};

/// Returns whether every image could be read; the others have been reported.
bool predict(const Options& options);

void run(const Options& options);
void info(const Options& options);
void bench(const Options& options);
void train(const Options& options);
void profile(const Options& options);
void convert(const Options& options);
void strip(const Options& options);
void env(const Options& options);

}  // namespace wick::cli
