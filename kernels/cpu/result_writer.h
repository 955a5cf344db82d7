#pragma once

#include "epilogue.h"
#include "loops.h"
#include "product.h"

namespace wick::cpu {

/// Carries a product's results to an output that the inner loops cannot write themselves: one of a 16-bit dtype, or
/// one whose pixels are unevenly spaced. Those results pass through a block of scratch memory that is in the cache.
template <class T>
class ResultWriter {
 public:
  /// May take over the last step of `epilogue`.
  ResultWriter(const KernelRequest& request, const Product& product, Epilogue<T>& epilogue)
      : size_(product.grid.output),
        pitch_(product.output_pitch),
        line_pitch_(product.output_line_pitch),
        image_pitch_(product.output_image_pitch),
        element_bytes_(size_of(request.outputs[0].dtype())) {
    const DType dtype = request.outputs[0].dtype();
    if (dtype != dtype_of<T>() || line_pitch_ != 0) copy_ = copy_loop(dtype_of<T>(), dtype);
    narrows_in_registers_ = dtype == DType::bf16 && line_pitch_ == 0 && !epilogue.has_remaining();
    if (dtype == DType::bf16 && pair_loops() != nullptr)
      copy_ = epilogue.give_up_last("silu") ? pair_loops()->narrow_silu : pair_loops()->narrow;
  }

  std::int64_t element_bytes() const { return element_bytes_; }
  bool needs_scratch() const { return copy_ != nullptr; }

  /// Where the loops should put the block that starts at this row and column of the output.
  OutputBlock<T> target(void* output, std::int64_t row, std::int64_t column, OutputBlock<T> scratch) const {
    if (needs_scratch()) return scratch;
    return {static_cast<T*>(output) + row * pitch_ + column, pitch_, scratch.rows, scratch.columns};
  }

  /// `finish` for that block, which then may write the output itself.
  Finish<T> aimed(Finish<T> finish, void* output, std::int64_t row, std::int64_t column) const {
    if (narrows_in_registers_) finish.narrow_out = static_cast<BFloat16*>(output) + row * pitch_ + column;
    finish.narrow_pitch = pitch_;
    return finish;
  }

  /// Call once a block from `target` is finished.
  void store(void* output, std::int64_t row, std::int64_t column, const OutputBlock<T>& block) const {
    for (std::int64_t done = 0; needs_scratch() && !narrows_in_registers_ && done < block.rows;) {
      const std::int64_t line = line_pitch_ == 0 ? 0 : (row + done) / size_.w;
      const std::int64_t left = row + done - line * size_.w;
      const std::int64_t run = line_pitch_ == 0 ? block.rows : std::min(block.rows - done, size_.w - left);
      const std::int64_t first = line / size_.h * image_pitch_ + line % size_.h * line_pitch_ + left * pitch_ + column;
      copy_({block.data + done * block.pitch, block.pitch, 1, static_cast<std::byte*>(output) + first * element_bytes_,
             pitch_, 1, run, block.columns});
      done += run;
    }
  }

 private:
  Size2 size_;
  std::int64_t pitch_;
  std::int64_t line_pitch_;
  std::int64_t image_pitch_;
  std::int64_t element_bytes_;
  CopyLoop copy_ = nullptr;
  bool narrows_in_registers_ = false;
};

}  // namespace wick::cpu
