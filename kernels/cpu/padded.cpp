#include "direct.h"
#include "padded_images.h"

namespace wick::cpu {
namespace {

/// Copies the input, in whatever layout and dtype, into padded images, and convolves those.
template <class T>
class PaddedKernel final : public DirectKernel<T> {
 public:
  PaddedKernel(const KernelRequest& request, const Product& product, const PaddedImages& padded, DType dtype)
      : DirectKernel<T>(request, product, padded.with_joined_rows(product), dtype),
        padded_(padded),
        images_(this->workspace_.template add<std::byte>(padded.bytes())) {}

  void run(const KernelContext& context, Kernel::Inputs inputs, Kernel::Outputs outputs) const override {
    padded_.fill(context.threads, inputs[kActivationInput], images_.in(context.workspace));
    this->multiply(context, images_.in(context.workspace), inputs, outputs);
  }

  std::string algorithm() const override { return DirectKernel<T>::algorithm() + ", padded"; }

 private:
  PaddedImages padded_;
  Scratch<std::byte> images_;
};

}  // namespace

std::unique_ptr<Kernel> prepare_padded(const KernelRequest& request, const Product& product) {
  const TensorSpec& input = request.inputs[kActivationInput].spec();
  const std::int64_t even = round_up(product.in_channels, 2);
  const DType dtype = operand_dtype(input.dtype, even);
  const PaddedImages padded(input, product, dtype, dtype == DType::bf16 ? even : product.in_channels);
  return make_floating_kernel<PaddedKernel>(dtype, request, product, padded, dtype);
}

}  // namespace wick::cpu
