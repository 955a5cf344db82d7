#pragma once

#include <wick/named_tensors.h>
#include <wick/ops/factories.h>

#include <atomic>
#include <cstdint>

namespace wick {

/// A stream of Philox4x32-10 blocks. What it yields depends on the seed and the position alone, never on the number
/// of threads.
class WICK_API Generator {
 public:
  /// A place in a stream.
  struct Position {
    std::uint64_t seed = 0;
    std::uint64_t block = 0;
  };

  explicit Generator(std::uint64_t seed = 0) : seed_(seed) {}

  /// Restarts the stream.
  void manual_seed(std::uint64_t seed) { seek({seed, 0}); }

  Position position() const { return {seed_, next_block_}; }
  void seek(Position position) {
    seed_ = position.seed;
    next_block_ = position.block;
  }

  /// Takes the next `blocks` blocks for the caller alone.
  Position reserve(std::uint64_t blocks) { return {seed_, next_block_.fetch_add(blocks)}; }

  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 private:
  std::atomic<std::uint64_t> seed_;
  std::atomic<std::uint64_t> next_block_{0};
};

/// The generator that ops use unless given another; it starts at seed 0.
WICK_API Generator& default_generator();

/// Changes this thread's `default_generator()` for a scope.
class WICK_API DefaultGenerator {
 public:
  explicit DefaultGenerator(Generator& generator);
  ~DefaultGenerator();
  DefaultGenerator(const DefaultGenerator&) = delete;
  DefaultGenerator& operator=(const DefaultGenerator&) = delete;

 private:
  Generator* outer_;
};

/// Restarts the default generator.
WICK_API void manual_seed(std::uint64_t seed);

/// Of the ops "uniform", "normal", "bernoulli" and "randint".
struct RandomAttributes {
  Generator* generator = nullptr;
  TensorSpec spec;
  double offset = 0;  ///< lower bound, mean, or probability
  double scale = 1;   ///< width, or standard deviation

  // Integers' bounds, which a double could not hold.
  std::int64_t low = 0;
  std::int64_t high = 0;
};

// These overwrite `x`. Uniform draws are from [low, high).
WICK_API const Tensor& uniform_(const Tensor& x, double low = 0, double high = 1,
                                Generator& generator = default_generator());
WICK_API const Tensor& normal_(const Tensor& x, double mean = 0, double deviation = 1,
                               Generator& generator = default_generator());
WICK_API const Tensor& bernoulli_(const Tensor& x, double p = 0.5, Generator& generator = default_generator());

/// Uniform on [0, 1).
WICK_API Tensor rand(const Shape& shape, const TensorOptions& options = {}, Generator& generator = default_generator());

/// Standard normal.
WICK_API Tensor randn(const Shape& shape, const TensorOptions& options = {},
                      Generator& generator = default_generator());

inline Tensor rand_like(const Tensor& other) { return uniform_(empty_like(other)); }
inline Tensor randn_like(const Tensor& other) { return normal_(empty_like(other)); }

/// Integers from `low` up to `high`, without it; i64 unless told.
WICK_API Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const TensorOptions& options = {},
                        Generator& generator = default_generator());

/// The numbers below `count` in a random order; i64 unless told.
WICK_API Tensor randperm(std::int64_t count, const TensorOptions& options = {},
                         Generator& generator = default_generator());

/// Ones with each element's probability, and otherwise zeros.
WICK_API Tensor bernoulli(const Tensor& probabilities, Generator& generator = default_generator());

/// Draws `count` indices from a vector of weights, or from each row of a matrix.
WICK_API Tensor multinomial(const Tensor& weights, std::int64_t count, bool replacement = false,
                            Generator& generator = default_generator());

/// In training, zeroes each element with probability `p` and scales the others to keep the mean.
WICK_API Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

/// `dropout` of whole channels of [N, C, ...].
WICK_API Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace wick
