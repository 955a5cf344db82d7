#include <wick/ops/convolution.h>

#include "copy.h"
#include "direct.h"
#include "loops.h"

namespace wick::cpu {
namespace {

/// With fewer channels, finding a tap's pixel costs as much as multiplying it.
constexpr std::int64_t kThinChannels = 16;

/// The channels-last images that hold `product`'s input inside its padding.
TensorSpec padded_images(const Product& product, DType dtype) {
  const WindowGrid& grid = product.grid;
  const Size2 padding = grid.window.padding;
  return TensorSpec::channels_last(
      {grid.batch, product.in_channels, grid.input.h + 2 * padding.h, grid.input.w + 2 * padding.w}, dtype,
      Device::cpu());
}

/// In padded images, each row of the kernel covers one contiguous run of values, which counts as a single tap.
Product with_joined_rows(Product product, const TensorSpec& images) {
  const WindowGrid& grid = product.grid;
  Window window = grid.window;
  product.in_channels *= std::exchange(window.kernel.w, 1);
  window.padding = 0;
  product.grid = WindowGrid(images, {grid.batch, 0, grid.output.h, grid.output.w}, window);
  return product;
}

/// Copies the input, in whatever layout and dtype, into padded images, and convolves those.
template <class T>
class PaddedKernel final : public DirectKernel<T> {
 public:
  PaddedKernel(const KernelRequest& request, const Product& product, const TensorSpec& padded)
      : DirectKernel<T>(request, product, with_joined_rows(product, padded)),
        padded_(padded),
        padding_(product.grid.window.padding),
        copy_(request.inputs[kActivationInput].spec(),
              {padded.dtype, padded.device, request.inputs[kActivationInput].shape(), padded.strides}),
        images_(this->workspace_.template add<T>(padded.numel())) {}

  void run(const KernelContext& context, Kernel::Inputs inputs, Kernel::Outputs outputs) const override {
    T* const images = images_.in(context.workspace);
    clear_borders(images);
    copy_.run(context.threads, inputs[kActivationInput],
              images + padding_.h * padded_.strides[2] + padding_.w * padded_.strides[3]);
    this->multiply(context, images, inputs, outputs);
  }

  std::string algorithm() const override { return "direct, padded"; }

 private:
  void clear_borders(T* row) const {
    const std::int64_t height = padded_.shape[2];
    const std::int64_t length = padded_.strides[2];
    const std::int64_t side = padding_.w * padded_.strides[3];
    for (std::int64_t line = 0; line < padded_.shape[0] * height; ++line, row += length) {
      const std::int64_t y = line % height;
      std::fill_n(row, y < padding_.h || y >= height - padding_.h ? length : side, T{0});
      std::fill_n(row + length - side, side, T{0});
    }
  }

  TensorSpec padded_;
  Size2 padding_;
  StridedCopy copy_;
  Scratch<T> images_;
};

}  // namespace

bool has_thin_input(const KernelRequest& request) {
  const auto& options = request.attributes_as<Conv2dOptions>();
  const Shape& weight = request.inputs[kWeightInput].shape();
  const bool modest_padding = options.padding.h <= weight[2] && options.padding.w <= weight[3];
  return options.groups == 1 && options.dilation.w == 1 && weight[1] < kThinChannels && weight[3] > 1 && modest_padding;
}

std::unique_ptr<Kernel> prepare_padded(const KernelRequest& request, const Product& product) {
  const DType dtype = request.outputs[0].dtype();
  return make_floating_kernel<PaddedKernel>(dtype, request, product, padded_images(product, dtype));
}

}  // namespace wick::cpu
