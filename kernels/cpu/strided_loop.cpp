#include "strided_loop.h"

#include "axes.h"

namespace wick::cpu {
namespace {

/// Columns of a block that is read across and written along: with its rows, few enough lines to stay in L1.
constexpr std::int64_t kTransposeColumns = 32;

/// A row this short costs more to start than to run.
constexpr std::int64_t kShortRow = 8;

}  // namespace

StridedLoop::StridedLoop(std::span<const TensorSpec* const> operands) {
  const TensorSpec& output = *operands[0];
  const Shape order = output.dim_order();
  for (std::size_t i = order.size(); i-- > 0;) {
    const auto d = static_cast<std::size_t>(order[i]);
    Dim dim{.size = output.shape[d]};
    if (dim.size == 1) continue;
    bool continues = !dims_.empty();
    for (std::size_t k = 0; k < operands.size(); ++k) {
      const TensorSpec& operand = *operands[k];
      const std::size_t added = output.shape.size() - operand.shape.size();
      if (d >= added && operand.shape[d - added] != 1) dim.strides[k] = operand.strides[d - added];
      continues = continues && dim.strides[k] == dims_.back().strides[k] * dims_.back().size;
    }
    if (continues) {
      dims_.back().size *= dim.size;
    } else {
      dims_.push_back(dim);
    }
  }
  if (dims_.empty()) {
    dims_.push_back({});
    dims_[0].strides.fill(1);
  }
  if (dims_.size() == 1) dims_.push_back({});
  if (output.numel() == 0) return;

  choose_block_dims(operands.size());
  count_blocks();
}

void StridedLoop::enlarge_blocks() {
  if (blocks_ <= 1) return;
  block_columns_ = std::min(dims_[0].size, kTaskElements);
  block_rows_ = std::min(dims_[1].size, kTaskElements / block_columns_);
  count_blocks();
}

void StridedLoop::count_blocks() {
  blocks_ = 1;
  for (std::size_t d = 0; d < dims_.size(); ++d) {
    dims_[d].blocks = d < 2 ? ceil_div(dims_[d].size, d == 0 ? block_columns_ : block_rows_) : dims_[d].size;
    blocks_ *= dims_[d].blocks;
  }
  blocks_per_task_ = ceil_div(kTaskElements, block_columns_ * block_rows_);
  tasks_ = ceil_div(blocks_, blocks_per_task_);
}

void StridedLoop::choose_block_dims(std::size_t operands) {
  // If an input runs along another dimension than the output, that one becomes the rows, so whole lines get used.
  bool transposes = false;
  for (std::size_t k = 1; k < operands && !transposes; ++k) {
    for (std::size_t d = 1; d < dims_.size() && step(k) > 1 && !transposes; ++d) {
      transposes = dims_[d].strides[k] == 1;
      if (transposes) std::swap(dims_[1], dims_[d]);
    }
  }
  // A block of very few rows costs more to find than to run.
  const bool is_tiny = dims_[0].size >= kShortRow && dims_[0].size <= 2 * kTransposeColumns && dims_[1].size == 2;
  if ((!transposes || is_tiny) && dims_.size() > 2 && dims_[1].size < kShortRow && dims_[2].size > dims_[1].size)
    std::swap(dims_[1], dims_[2]);
  if (dims_[0].size < kShortRow && dims_[1].size > dims_[0].size) std::swap(dims_[0], dims_[1]);
  const bool is_strided = transposes || step(0) != 1;
  const std::int64_t widest = is_strided ? std::max(kTransposeColumns, kBlockElements / dims_[1].size) : kBlockElements;
  block_columns_ = std::min(dims_[0].size, widest);
  block_rows_ = std::min(dims_[1].size, kBlockElements / block_columns_);
}

StridedLoop::Block StridedLoop::block(std::int64_t index) const {
  Block block{{}, block_rows_, block_columns_};
  for (std::size_t d = 0; index > 0; ++d) {
    const Dim& dim = dims_[d];
    const std::int64_t unit = d == 0 ? block_columns_ : d == 1 ? block_rows_ : 1;
    const std::int64_t outer = index < dim.blocks ? 0 : index / dim.blocks;
    const std::int64_t start = (index - outer * dim.blocks) * unit;
    index = outer;
    for (std::size_t k = 0; k < kMaxOperands; ++k) block.offsets[k] += start * dim.strides[k];
    if (d == 0) block.columns = std::min(unit, dim.size - start);
    if (d == 1) block.rows = std::min(unit, dim.size - start);
  }
  return block;
}

}  // namespace wick::cpu
