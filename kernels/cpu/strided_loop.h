#pragma once

#include <wick/layout.h>
#include <wick/parallel.h>

#include <algorithm>
#include <array>
#include <span>

#include "microkernels.h"

namespace wick::cpu {

/// Cuts an elementwise pass over strided tensors into matrices that are as large and as contiguous as the layouts
/// allow. Operand 0 is the output, to whose shape the others broadcast.
class StridedLoop {
 public:
  static constexpr std::size_t kMaxOperands = 1 + formulas::kMaxArity;

  /// No block has more elements at first, so that one can be staged in a buffer on the stack.
  static constexpr std::int64_t kBlockElements = 2048;

  using Offsets = std::array<std::int64_t, kMaxOperands>;

  struct Block {
    Offsets offsets;  ///< of each operand's first element
    std::int64_t rows;
    std::int64_t columns;
  };

  explicit StridedLoop(std::span<const TensorSpec* const> operands);

  /// For a body that stages nothing: makes each task one block.
  void enlarge_blocks();

  /// An operand's strides between a block's columns and between its rows.
  std::int64_t step(std::size_t operand) const { return dims_[0].strides[operand]; }
  std::int64_t pitch(std::size_t operand) const { return dims_[1].strides[operand]; }

  template <class Body>
  void for_each_block(int threads, const Body& body) const {
    parallel_for(threads, tasks_, [&](std::int64_t task, int /*worker*/) {
      const std::int64_t end = std::min(blocks_, (task + 1) * blocks_per_task_);
      for (std::int64_t index = task * blocks_per_task_; index < end; ++index) body(block(index));
    });
  }

 private:
  struct Dim {
    std::int64_t size = 1;
    Offsets strides{};
    std::int64_t blocks = 1;
  };

  void choose_block_dims(std::size_t operands);
  void count_blocks();
  Block block(std::int64_t index) const;

  FixedVector<Dim, kMaxRank> dims_;  ///< innermost first; at least two
  std::int64_t block_columns_ = 1;
  std::int64_t block_rows_ = 1;
  std::int64_t blocks_ = 0;
  std::int64_t blocks_per_task_ = 1;
  std::int64_t tasks_ = 0;
};

}  // namespace wick::cpu
