#include "program.h"

#include <wick/backend.h>

#include <algorithm>
#include <chrono>

#include "../execute.h"
#include "arena.h"

namespace wick::compiler {
namespace {

// A frame's bases are: null, the arena, the inputs, the outputs, the constants.
constexpr std::size_t kNullBase = 0;
constexpr std::size_t kArenaBase = 1;
constexpr std::size_t kFirstCallerBase = 2;

}  // namespace

struct Program::Frame {
  Frame(std::int64_t bytes, Device device) : arena(bytes, device) {}

  Storage arena;
  std::vector<std::byte*> bases;
  std::vector<void*> pointers;
  std::unique_ptr<Frame> next;
};

Program::Program(const Graph& graph, Device device, int threads) : device_(device), threads_(threads) {
  std::int64_t workspace_bytes = 0;
  for (const Node& node : graph.nodes) {
    kernels_.push_back(prepare_kernel(device, NodeRequest(graph, node, threads).request()));
    workspace_bytes = std::max(workspace_bytes, kernels_.back()->workspace_bytes());
  }
  const ArenaLayout arena = plan_arena(graph, kernels_);
  workspace_offset_ = arena.bytes;
  arena_bytes_ = arena.bytes + workspace_bytes;

  std::vector<Address> starts(graph.buffers.size());
  std::size_t next_base = kFirstCallerBase;
  for (const auto* values : {&graph.inputs, &graph.outputs}) {
    for (const Value& value : *values) {
      if (value.defined()) starts[value.buffer] = {next_base, 0};
      ++next_base;
    }
  }
  first_constant_base_ = next_base;
  for (std::size_t i = 0; i < graph.buffers.size(); ++i) {
    const Buffer& buffer = graph.buffers[i];
    if (buffer.kind == Buffer::Kind::temporary) starts[i] = {kArenaBase, arena.offsets[i]};
    if (buffer.kind == Buffer::Kind::constant) {
      starts[i] = {next_base++, 0};
      constants_.push_back(buffer.constant);
    }
  }

  for (const Node& node : graph.nodes) {
    arguments_.push_back({addresses_.size(), node.inputs.size(), node.outputs.size()});
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const Value& value : *values) {
        const Address start = value.defined() ? starts[value.buffer] : Address{kNullBase, 0};
        addresses_.push_back({start.base, start.offset + value.byte_offset()});
      }
    }
  }
}

Program::~Program() = default;

std::unique_ptr<Program::Frame> Program::take_frame() const {
  if (const std::lock_guard lock(mutex_); idle_frames_) {
    std::unique_ptr<Frame> frame = std::move(idle_frames_);
    idle_frames_ = std::move(frame->next);
    return frame;
  }
  auto frame = std::make_unique<Frame>(arena_bytes_, device_);
  frame->bases.resize(first_constant_base_);
  frame->bases[kArenaBase] = frame->arena.data();
  for (const auto& constant : constants_) frame->bases.push_back(constant->data());
  frame->pointers.resize(addresses_.size());
  return frame;
}

void Program::run(std::span<const Tensor> inputs, std::span<const Tensor> outputs, std::span<double> seconds) const {
  std::unique_ptr<Frame> frame = take_frame();
  std::size_t base = kFirstCallerBase;
  for (const Tensor& input : inputs) frame->bases[base++] = input.defined() ? address_of(input) : nullptr;
  for (const Tensor& output : outputs) frame->bases[base++] = address_of(output);
  for (std::size_t i = 0; i < addresses_.size(); ++i) {
    frame->pointers[i] = frame->bases[addresses_[i].base] + addresses_[i].offset;
  }

  const KernelContext context{device_, threads_, frame->arena.data() + workspace_offset_};
  for (std::size_t step = 0; step < kernels_.size(); ++step) {
    const auto [first, input_count, output_count] = arguments_[step];
    void* const* pointers = frame->pointers.data() + first;
    const auto start = seconds.empty() ? std::chrono::steady_clock::time_point{} : std::chrono::steady_clock::now();
    kernels_[step]->run(context, {pointers, input_count}, {pointers + input_count, output_count});
    if (seconds.empty()) continue;
    backend_of(device_).synchronize(device_.index());
    seconds[step] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  const std::lock_guard lock(mutex_);
  frame->next = std::move(idle_frames_);
  idle_frames_ = std::move(frame);
}

}  // namespace wick::compiler
