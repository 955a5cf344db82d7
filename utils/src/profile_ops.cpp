#include <wick/autocast.h>
#include <wick/devices.h>
#include <wick/flop_counter.h>
#include <wick/grad_mode.h>
#include <wick/internal/check.h>
#include <wick/internal/table.h>
#include <wick/model_info.h>
#include <wick/nn/wrapper.h>
#include <wick/ops.h>
#include <wick/profile_ops.h>

#include <algorithm>

namespace wick {
namespace {

struct Function : nn::ModuleBase<Function> {
  explicit Function(TensorFunction function) : function(std::move(function)) {}
  TensorTree forward(const TensorTree& x) const { return function(x); }

  TensorFunction function;
};

double median_ms(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  return 1e3 * (seconds[(seconds.size() - 1) / 2] + seconds[seconds.size() / 2]) / 2;
}

Tensor assignment_table(const nn::Module& op, const Tensor& x, std::int64_t objects) {
  if (objects <= 0) return {};
  const auto* const strides = op.attribute<std::vector<std::int64_t>>("stride");
  check(strides != nullptr && x.dim() >= 3,
        "max_num_obj needs a batch of images, and a module with the attribute 'stride'");
  std::int64_t anchors = 0;
  for (const std::int64_t stride : *strides) {
    check(stride > 0, "the attribute 'stride' holds {}", stride);
    anchors += x.size(-1) * x.size(-2) / stride / stride;
  }
  return empty({x.size(0), objects, anchors}, {DType::f32, x.device()});
}

/// Runs both passes, and adds their times to the lists.
std::vector<Tensor> run_passes(nn::Module& op, const Tensor& leaf, std::vector<double>& forward,
                               std::vector<double>& backward) {
  op.zero_grad();
  leaf.set_grad({});
  const Tensor x = leaf.clone();  // which an op may overwrite
  const double start = time_sync(x.device());
  std::vector<Tensor> outputs = op(TensorTree(x)).leaves();
  const double middle = time_sync(x.device());
  forward.push_back(middle - start);
  std::erase_if(outputs, [](const Tensor& output) { return !output.defined(); });
  Tensor total;
  for (const Tensor& output : outputs) {
    if (output.requires_grad()) total = total.defined() ? total + sum(output) : sum(output);
  }
  if (!total.defined()) return outputs;
  total.backward();
  backward.push_back(time_sync(x.device()) - middle);
  return outputs;
}

void measure(const nn::Module& original, const Tensor& input, const ProfileOpsOptions& options, OpProfile& row) {
  const Device device = options.device.value_or(input.device());
  const MemoryUsage memory(device);
  const std::shared_ptr<nn::Module> op = original.clone();
  op->to(device);
  if (is_floating_point(input.dtype()) && !autocast_dtype(device)) op->to(input.dtype());
  const Tensor leaf = input.detach().to(device).requires_grad_(is_floating_point(input.dtype()));

  std::vector<double> forward;
  std::vector<double> backward;
  for (int run = -1; run < options.n; ++run) {
    if (run == 0) forward = backward = {};
    const Tensor table = assignment_table(*op, leaf, options.max_num_obj);
    const std::vector<Tensor> outputs = run_passes(*op, leaf, forward, backward);
    for (std::size_t i = 0; run == 0 && i < outputs.size(); ++i) row.output_shapes.push_back(outputs[i].shape());
  }
  row.peak_bytes = memory.added_peak_bytes();
  row.forward_ms = median_ms(forward);
  if (!backward.empty()) row.backward_ms = median_ms(backward);
  row.parameters = get_num_params(*op);
  const NoGrad no_grad;
  FlopCounterMode counter;
  (*op)(TensorTree(leaf.clone()));
  row.gflops = counter.get_total_flops() / 1e9;
}

}  // namespace

std::shared_ptr<nn::Module> ProfiledOp::wrap(TensorFunction function) {
  return std::make_shared<Function>(std::move(function));
}

std::vector<OpProfile> profile_ops(const std::vector<Tensor>& inputs, const std::vector<ProfiledOp>& ops,
                                   const ProfileOpsOptions& options) {
  check(options.n > 0, "profile_ops: n is {}, but must be at least 1", options.n);
  Generator generator;
  const DefaultGenerator own_stream(generator);
  std::vector<OpProfile> rows;
  for (const Tensor& input : inputs) {
    for (const ProfiledOp& op : ops) {
      check(op.module != nullptr, "profile_ops: an op is a null pointer");
      OpProfile blank{.name = unwrap_model(*op.module).type_name(), .input_shape = input.shape()};
      try {
        measure(*op.module, input, options, rows.emplace_back(blank));
      } catch (const std::exception& error) {
        blank.error = error.what();
        rows.back() = blank;
      }
    }
  }
  return rows;
}

std::string to_string(const std::vector<OpProfile>& rows) {
  TextTable table({"<op", "<input", ">parameters", ">GFLOPs", ">peak MB", ">forward ms", ">backward ms", "<output"});
  for (const OpProfile& row : rows) {
    if (!row.error.empty()) {
      table.add({row.name, to_string(row.input_shape), "", "", "", "", "", row.error});
      continue;
    }
    std::string outputs;
    for (const Shape& shape : row.output_shapes) outputs += to_string(shape) + " ";
    table.add({row.name, to_string(row.input_shape), with_commas(row.parameters), fmt::format("{:.4g}", row.gflops),
               fmt::format("{:.1f}", static_cast<double>(row.peak_bytes) / 1e6), fmt::format("{:.3f}", row.forward_ms),
               row.backward_ms ? fmt::format("{:.3f}", *row.backward_ms) : "", outputs});
  }
  return table.to_string();
}

}  // namespace wick
