#include "copy.h"

#include "kernels.h"
#include "loops.h"

namespace wick::cpu {
namespace {

class CopyKernel final : public Kernel {
 public:
  explicit CopyKernel(const KernelRequest& request)
      : copy_(request.inputs[0].spec(), request.outputs[0].spec()),
        same_layout_(request.inputs[0].spec().same_layout(request.outputs[0].spec())) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    if (!same_layout_ || inputs[0] != outputs[0]) copy_.run(context.threads, inputs[0], outputs[0]);
  }

  bool can_overwrite(std::size_t /*input*/) const override { return true; }

 private:
  StridedCopy copy_;
  bool same_layout_;
};

/// A copy that starts at the far end of some dimensions and walks them backwards.
class FlipKernel final : public Kernel {
 public:
  FlipKernel(const TensorSpec& backwards, std::int64_t first, const TensorSpec& output)
      : copy_(backwards, output), first_byte_(first * size_of(output.dtype)) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    copy_.run(context.threads, static_cast<const std::byte*>(inputs[0]) + first_byte_, outputs[0]);
  }

 private:
  StridedCopy copy_;
  std::int64_t first_byte_;
};

std::unique_ptr<Kernel> prepare_flip(const KernelRequest& request) {
  TensorSpec input = request.inputs[0].spec();
  std::int64_t first = 0;
  for (const std::int64_t dim : request.attributes_as<Shape>()) {
    first += (input.shape[dim] - 1) * input.strides[dim];
    input.strides[dim] = -input.strides[dim];
  }
  return std::make_unique<FlipKernel>(input, first, request.outputs[0].spec());
}

}  // namespace

StridedCopy::StridedCopy(const TensorSpec& from, const TensorSpec& to)
    : loop_(std::array{&to, &from}),
      copy_(copy_loop(from.dtype, to.dtype)),
      from_size_(size_of(from.dtype)),
      to_size_(size_of(to.dtype)) {}

void StridedCopy::run(int threads, const void* from, void* to) const {
  loop_.for_each_block(threads, [&](const StridedLoop::Block& block) {
    copy_({static_cast<const std::byte*>(from) + block.offsets[1] * from_size_, loop_.pitch(1), loop_.step(1),
           static_cast<std::byte*>(to) + block.offsets[0] * to_size_, loop_.pitch(0), loop_.step(0), block.rows,
           block.columns});
  });
}

void add_copy_kernels(Backend& backend) {
  backend.set_kernel("flip", {prepare_flip});
  backend.set_kernel("copy", {[](const KernelRequest& request) -> std::unique_ptr<Kernel> {
                       return std::make_unique<CopyKernel>(request);
                     }});
}

}  // namespace wick::cpu
