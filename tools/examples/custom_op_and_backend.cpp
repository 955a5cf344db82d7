// An op with a gradient and a FLOP formula, and a kind of device that runs it, all from outside the library.
#include <wick/wick.h>

#include <iostream>

using wick::Tensor;

/// From points [N, D] and centres [M, D] to their squared distances [N, M].
constinit const wick::Op kDistances{
    .name = "squared_distances",
    .infer = [](const wick::OpCall& call) -> wick::OutputSpecs {
      const Tensor& points = call.inputs[0];
      const Tensor& centres = call.inputs[1];
      if (points.dim() != 2 || centres.dim() != 2 || points.size(1) != centres.size(1))
        throw wick::Error("squared_distances: needs [N, D] and [M, D]");
      return {wick::TensorSpec::contiguous({points.size(0), centres.size(0)}, wick::result_type(call.inputs),
                                           wick::common_device(call))};
    },
    // For every back end that has no kernel for it.
    .decompose = [](const wick::OpCall& call) -> wick::OpOutputs {
      return {wick::sum(wick::square(call.inputs[0].unsqueeze(1) - call.inputs[1]), 2)};
    },
    .gradient =
        [](wick::Backward& b) {
          const Tensor pulls = (b.input(0).unsqueeze(1) - b.input(1)) * b.grad().unsqueeze(2) * 2;
          b.set(0, wick::sum(pulls, 1));
          b.set(1, -wick::sum(pulls, 0));
        },
    .keeps = {.inputs = {0, 1}},
};

Tensor squared_distances(const Tensor& points, const Tensor& centres) {
  return wick::call_op(kDistances, {points, centres});
}

/// Prepared for the layouts of one call, whose strides it must honour.
class DistancesKernel final : public wick::Kernel {
 public:
  static inline int runs = 0;

  static std::unique_ptr<Kernel> prepare(const wick::KernelRequest& request) {
    for (const Tensor& input : request.inputs) {
      if (input.dtype() != wick::DType::f32) return nullptr;
    }
    return std::make_unique<DistancesKernel>(request);
  }

  explicit DistancesKernel(const wick::KernelRequest& request)
      : points_(request.inputs[0].spec()), centres_(request.inputs[1].spec()), result_(request.outputs[0].spec()) {}

  void run(const wick::KernelContext& /*context*/, Inputs inputs, Outputs outputs) const override {
    ++runs;
    const auto* const points = static_cast<const float*>(inputs[0]);
    const auto* const centres = static_cast<const float*>(inputs[1]);
    for (std::int64_t n = 0; n < result_.shape[0]; ++n) {
      for (std::int64_t m = 0; m < result_.shape[1]; ++m) {
        float sum = 0;
        for (std::int64_t d = 0; d < points_.shape[1]; ++d) {
          const float difference = points[offset(points_, n, d)] - centres[offset(centres_, m, d)];
          sum += difference * difference;
        }
        static_cast<float*>(outputs[0])[offset(result_, n, m)] = sum;
      }
    }
  }

 private:
  static std::int64_t offset(const wick::TensorSpec& spec, std::int64_t row, std::int64_t column) {
    return row * spec.strides[0] + column * spec.strides[1];
  }

  wick::TensorSpec points_;
  wick::TensorSpec centres_;
  wick::TensorSpec result_;
};

/// A real accelerator brings its own `Allocator`. This one lives in the host's memory, so it can borrow the CPU's other
/// kernels.
void register_accelerator() {
  std::vector<std::unique_ptr<wick::Allocator>> devices;
  devices.push_back(wick::make_host_allocator());
  auto backend = std::make_unique<wick::Backend>("npu", std::move(devices));
  const wick::Backend& cpu = wick::backend_of(wick::Device::cpu());
  for (const std::string& name : cpu.kernel_names()) backend->set_kernel(name, *cpu.find_kernel(name));
  backend->set_kernel(kDistances.name, {.prepare = DistancesKernel::prepare});
  wick::register_backend(std::move(backend));
}

int main() {
  register_accelerator();
  wick::register_flop_formula("squared_distances",
                              [](const std::vector<wick::Shape>& in, const std::vector<wick::Shape>& out) {
                                return 3.0 * static_cast<double>(out[0][0] * out[0][1] * in[0][1]);
                              });

  for (const char* name : {"cpu", "npu"}) {
    const wick::Device device = wick::select_device(name);
    const Tensor points = wick::tensor({{0.0, 0.0}, {3.0, 4.0}}, device);
    const Tensor centres = wick::tensor({{1.0, 0.0}}, device).requires_grad_();
    wick::FlopCounterMode counter;
    const Tensor total = wick::sum(squared_distances(points, centres));
    total.backward();
    std::cout << wick::to_string(device) << ": total " << total.item<float>() << ", gradient "
              << centres.grad()[0][0].item<float>() << ' ' << centres.grad()[0][1].item<float>() << ", "
              << counter.get_total_flops() << " FLOP, " << DistancesKernel::runs << " run(s) of the kernel\n";
  }
}
