#pragma once

#include <wick/ops/factories.h>

#include <atomic>
#include <cstdint>

namespace wick {

/// A stream of Philox4x32-10 blocks. What it yields depends on the seed and the position alone, never on the number
/// of threads.
class WICK_API Generator {
 public:
  /// A stretch of the stream.
  struct Position {
    std::uint64_t seed = 0;
    std::uint64_t block = 0;
  };

  explicit Generator(std::uint64_t seed = 0) : seed_(seed) {}

  /// Restarts the stream.
  void manual_seed(std::uint64_t seed) {
    seed_ = seed;
    next_block_ = 0;
  }

  /// Takes the next `blocks` blocks for the caller alone.
  Position reserve(std::uint64_t blocks) { return {seed_, next_block_.fetch_add(blocks)}; }

 private:
  std::atomic<std::uint64_t> seed_;
  std::atomic<std::uint64_t> next_block_{0};
};

/// The generator that ops use unless given another; it starts at seed 0.
WICK_API Generator& default_generator();

/// Restarts the default generator.
WICK_API void manual_seed(std::uint64_t seed);

/// Of the ops "uniform" and "normal".
struct RandomAttributes {
  Generator* generator = nullptr;
  TensorSpec spec;
  double offset = 0;  ///< lower bound, or mean
  double scale = 1;   ///< width, or standard deviation
};

/// Overwrites `x` with draws from [low, high).
WICK_API const Tensor& uniform_(const Tensor& x, double low = 0, double high = 1,
                                Generator& generator = default_generator());

/// Overwrites `x` with normal draws.
WICK_API const Tensor& normal_(const Tensor& x, double mean = 0, double deviation = 1,
                               Generator& generator = default_generator());

/// Uniform on [0, 1).
WICK_API Tensor rand(const Shape& shape, const TensorOptions& options = {});

/// Standard normal.
WICK_API Tensor randn(const Shape& shape, const TensorOptions& options = {});

}  // namespace wick
