#include "direct.h"
#include "padded_images.h"

namespace wick::cpu {
namespace {

constexpr std::int64_t kBandBytes = 128 << 10;

/// Copies the input, in whatever layout and dtype, into padded images, and convolves those. Each worker holds only a
/// band of their lines, which stays in its cache.
template <class T>
class PaddedKernel final : public DirectKernel<T> {
 public:
  PaddedKernel(const KernelRequest& request, const Product& product, const PaddedImages& padded, DType dtype)
      : DirectKernel<T>(request, product, padded.with_joined_rows(product), dtype),
        padded_(padded),
        grid_(padded.with_joined_rows(product).grid) {
    const std::int64_t between_images = grid_.input.h - (grid_.output.h - 1) * grid_.window.stride.h;
    const std::int64_t under_block =
        ceil_div(this->capacity(), grid_.output.w) * std::max(grid_.window.stride.h, between_images) + window_height();
    const std::int64_t roomy = std::min(kBandBytes / padded.line_bytes(), padded.lines() / this->threads());
    band_lines_ = std::min(padded.lines(), under_block + roomy);
    bands_ = this->workspace_.template add<std::byte>(band_lines_ * padded.line_bytes(), this->threads());
    first_lines_ = this->workspace_.template add<std::int64_t>(1, this->threads());
  }

  void run(const KernelContext& context, Kernel::Inputs inputs, Kernel::Outputs outputs) const override {
    for (int worker = 0; worker < this->threads(); ++worker)
      *first_lines_.in(context.workspace, worker) = padded_.lines();
    DirectKernel<T>::run(context, inputs, outputs);
  }

  std::string algorithm() const override { return DirectKernel<T>::algorithm() + ", padded"; }

 private:
  typename DirectKernel<T>::Images images_under(std::byte* workspace, Kernel::Inputs inputs, int worker,
                                                std::int64_t first, std::int64_t count) const override {
    std::byte* const band = bands_.in(workspace, worker);
    std::int64_t& held = *first_lines_.in(workspace, worker);
    if (top_of(first) < held || top_of(first + count - 1) + window_height() > held + band_lines_) {
      held = top_of(first);
      padded_.fill_lines(inputs[kActivationInput], held, std::min(band_lines_, padded_.lines() - held), band);
    }
    return {band, held * padded_.line_bytes()};
  }

  bool reads_in_place() const override { return false; }

  std::int64_t window_height() const { return (grid_.window.kernel.h - 1) * grid_.window.dilation.h + 1; }

  std::int64_t top_of(std::int64_t window) const {
    const std::int64_t line = window / grid_.output.w;
    return line / grid_.output.h * grid_.input.h + line % grid_.output.h * grid_.window.stride.h;
  }

  PaddedImages padded_;
  WindowGrid grid_;
  std::int64_t band_lines_ = 0;
  Scratch<std::byte> bands_;
  Scratch<std::int64_t> first_lines_;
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
