#include <wick/ops/indexing.h>

#include <cstring>

#include "copy.h"
#include "kernels.h"
#include "loops.h"
#include "staging.h"

namespace wick::cpu {
namespace {

/// Walks an index together with a tensor of its shape, the list, and the elements that it names in a table.
class IndexWalk {
 public:
  IndexWalk(const IndexAttributes& attributes, const TensorSpec& index, const TensorSpec& list, const TensorSpec& table)
      : attributes_(attributes),
        loop_(loop_over(index, list, table, attributes_.dim)),
        distinct_(loop_over_distinct(index)),
        size_(table.shape[attributes_.dim]),
        stride_(table.strides[attributes_.dim]) {}

  /// For a walk that overwrites a tensor, so that a refused call changes nothing.
  void check_range(int threads, const void* indices) const {
    if (attributes_.trusted) return;
    distinct_.for_each_block(threads, [&](const StridedLoop::Block& block) {
      for (std::int64_t row = 0; row < block.rows; ++row) {
        const std::int64_t* const line =
            static_cast<const std::int64_t*>(indices) + block.offsets[0] + row * distinct_.pitch(0);
        for (std::int64_t column = 0; column < block.columns; ++column)
          checked(line[column * distinct_.step(0)], size_);
      }
    });
  }

  /// Calls `move(list offset, table offset, count)` for single elements, or for runs that are contiguous in both.
  template <class Move>
  void for_each(int threads, const void* indices, const Move& move) const {
    loop_.for_each_block(threads, [&](const StridedLoop::Block& block) {
      const std::int64_t list_step = loop_.step(kList);
      const std::int64_t index_step = loop_.step(kIndex);
      const std::int64_t table_step = loop_.step(kTable);
      const std::int64_t stride = stride_;
      const std::int64_t size = size_;
      for (std::int64_t row = 0; row < block.rows; ++row) {
        const auto start = [&](std::size_t operand) { return block.offsets[operand] + row * loop_.pitch(operand); };
        const std::int64_t list = start(kList);
        const std::int64_t table = start(kTable);
        const std::int64_t* const index = static_cast<const std::int64_t*>(indices) + start(kIndex);
        if (list_step == 1 && index_step == 0 && table_step == 1) {
          move(list, table + checked(*index, size) * stride, block.columns);
          continue;
        }
        // The copies stay in registers, which the originals would leave at each store.
        const auto one_by_one = [=, this, end = block.columns](auto list_gap, auto index_gap, auto table_gap) {
          const Move own = move;
          for (std::int64_t i = 0; i < end; ++i)
            own(list + i * list_gap, table + i * table_gap + checked(index[i * index_gap], size) * stride, 1);
        };
        constexpr std::integral_constant<std::int64_t, 1> unit;
        list_step == 1 && index_step == 1 ? one_by_one(unit, unit, table_step)
                                          : one_by_one(list_step, index_step, table_step);
      }
    });
  }

 private:
  enum Operand : std::size_t { kList, kIndex, kTable };

  std::int64_t checked(std::int64_t index, std::int64_t size) const {
    if (static_cast<std::uint64_t>(index) >= static_cast<std::uint64_t>(size)) attributes_.refuse(index, size);
    return index;
  }

  static StridedLoop loop_over(const TensorSpec& index, const TensorSpec& list, TensorSpec table, std::size_t dim) {
    table.shape = index.shape;
    table.strides[dim] = 0;
    return StridedLoop(std::array<const TensorSpec*, 3>{&list, &index, &table});
  }

  static StridedLoop loop_over_distinct(TensorSpec index) {
    for (std::size_t d = 0; d < index.shape.size(); ++d) {
      if (index.strides[d] == 0) index.shape[d] = std::min<std::int64_t>(index.shape[d], 1);
    }
    return StridedLoop(std::array<const TensorSpec*, 1>{&index});
  }

  IndexAttributes attributes_;
  StridedLoop loop_;
  StridedLoop distinct_;
  std::int64_t size_;
  std::int64_t stride_;
};

template <class T>
class GatherKernel final : public Kernel {
 public:
  explicit GatherKernel(const KernelRequest& request)
      : walk_(request.attributes_as<IndexAttributes>(), request.inputs[1].spec(), request.outputs[0].spec(),
              request.inputs[0].spec()) {}

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    walk_.for_each(context.threads, inputs[1],
                   [from = static_cast<const T*>(inputs[0]), to = static_cast<T*>(outputs[0])](
                       std::int64_t list, std::int64_t table, std::int64_t count) {
                     std::memcpy(to + list, from + table, count * sizeof(T));
                   });
  }

 private:
  IndexWalk walk_;
};

/// Two indices may be equal: the last one wins, and sums have one order. So threads share only the outermost other
/// dimension, whose entries never meet.
template <class T>
class ScatterKernel final : public Kernel {
 public:
  explicit ScatterKernel(const KernelRequest& request)
      : walk_(request.attributes_as<IndexAttributes>(), request.inputs[1].spec(), request.inputs[2].spec(),
              request.outputs[0].spec()),
        copy_(request.inputs[0].spec(), request.outputs[0].spec()),
        accumulates_(request.attributes_as<IndexAttributes>().accumulate) {
    share_out(request);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    if (inputs[0] == outputs[0]) {
      walk_.check_range(context.threads, inputs[1]);
    } else {
      copy_.run(context.threads, inputs[0], outputs[0]);
    }
    const auto* const indices = static_cast<const std::int64_t*>(inputs[1]);
    const T* const from = static_cast<const T*>(inputs[2]);
    T* const to = static_cast<T*>(outputs[0]);
    if (shares_.empty()) return scatter(walk_, indices, from, to);
    parallel_for(context.threads, std::ssize(shares_), [&](std::int64_t task, int /*worker*/) {
      const Share& share = shares_[task];
      scatter(share.walk, indices + share.index_offset, from + share.source_offset, to + share.output_offset);
    });
  }

 private:
  struct Share {
    IndexWalk walk;
    std::int64_t index_offset;
    std::int64_t source_offset;
    std::int64_t output_offset;
  };

  void share_out(const KernelRequest& request) {
    const TensorSpec& output = request.outputs[0].spec();
    TensorSpec index = request.inputs[1].spec();
    TensorSpec source = request.inputs[2].spec();
    const auto& attributes = request.attributes_as<IndexAttributes>();
    for (const std::int64_t dim : output.dim_order()) {
      const std::int64_t size = index.shape[dim];
      const std::int64_t shares = std::min<std::int64_t>(
          {request.threads, index.numel() / kTaskElements, size * output.strides[dim] / kLeastRun, size});
      if (static_cast<std::size_t>(dim) == attributes.dim || shares < 2) continue;
      for (std::int64_t i = 0; i < shares; ++i) {
        const std::int64_t first = size * i / shares;
        index.shape[dim] = source.shape[dim] = size * (i + 1) / shares - first;
        shares_.push_back({{attributes, index, source, output},
                           first * index.strides[dim],
                           first * source.strides[dim],
                           first * output.strides[dim]});
      }
      return;
    }
  }

  void scatter(const IndexWalk& walk, const std::int64_t* indices, const T* from, T* to) const {
    if (!accumulates_) {
      return walk.for_each(1, indices, [=](std::int64_t list, std::int64_t table, std::int64_t count) {
        std::memcpy(to + table, from + list, count * sizeof(T));
      });
    }
    walk.for_each(1, indices, [=](std::int64_t list, std::int64_t table, std::int64_t count) {
      if constexpr (std::is_floating_point_v<T>) {
        if (count >= kLongRun) {
          const InputBlock<T> terms[]{{to + table}, {from + list}};
          return element_loops<T>().pointwise[kAdd](terms, {to + table, 0, 1, count});
        }
      }
      for (std::int64_t i = 0; i < count; ++i) to[table + i] += from[list + i];
    });
  }

  static constexpr int kAdd = formulas::position_of("add");
  static constexpr std::int64_t kLongRun = 32;
  /// Threads that wrote shorter runs would fight over cache lines.
  static constexpr std::int64_t kLeastRun = 128;

  IndexWalk walk_;
  std::vector<Share> shares_;
  StridedCopy copy_;
  bool accumulates_;
};

/// Moving elements, and adding integers, depend on nothing but their size.
template <template <class> class KernelType>
std::unique_ptr<Kernel> make_for_size(const KernelRequest& request) {
  const std::int64_t size = size_of(request.outputs[0].dtype());
  if (size == 1) return std::make_unique<KernelType<std::uint8_t>>(request);
  if (size == 2) return std::make_unique<KernelType<std::uint16_t>>(request);
  if (size == 4) return std::make_unique<KernelType<std::uint32_t>>(request);
  return std::make_unique<KernelType<std::uint64_t>>(request);
}

std::unique_ptr<Kernel> prepare_scatter(const KernelRequest& request) {
  const DType own = request.outputs[0].dtype();
  const DType dtype = compute_dtype(own);
  const bool goes_by_size =
      !request.attributes_as<IndexAttributes>().accumulate || (dtype == DType::i64 && own != DType::boolean);
  const DType working = goes_by_size ? own : dtype;
  const TensorSpec& index = request.inputs[1].spec();
  const TensorSpec& source = request.inputs[2].spec();
  const TensorSpec& output = request.outputs[0].spec();
  // Where operands run along different dimensions, each write would touch another cache line.
  const auto runs_along = [](const TensorSpec& spec) { return spec.shape.empty() ? 0 : spec.dim_order().back(); };
  const bool is_crossed = runs_along(source) != runs_along(output) && !source.is_expanded() &&
                          index.numel() >= std::max(kTaskElements, output.numel() / 4);
  Staging staging(request);
  if (working != own || is_crossed) {
    staging.inputs[2] = TensorSpec::contiguous(source.shape, working, Device::cpu());
    staging.outputs[0] = TensorSpec::contiguous(output.shape, working, Device::cpu());
  }
  if (is_crossed && !index.is_expanded()) staging.inputs[1] = index.packed(MemoryFormat::contiguous);
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return goes_by_size ? make_for_size<ScatterKernel>(staged) : make_kernel<ScatterKernel>(dtype, staged);
  });
}

/// A position is the one coordinate in the flattened mask.
class TrueCoordinatesKernel final : public Kernel {
 public:
  explicit TrueCoordinatesKernel(const KernelRequest& request)
      : shape_(request.outputs[0].dim() == 1 ? Shape{request.inputs[0].numel()} : request.inputs[0].shape()),
        count_(request.outputs[0].size(0)) {}

  void run(const KernelContext& /*context*/, Inputs inputs, Outputs outputs) const override {
    const auto* line = static_cast<const std::uint8_t*>(inputs[0]);
    auto* const out = static_cast<std::int64_t*>(outputs[0]);
    const std::int64_t rank = std::ssize(shape_);
    const std::int64_t length = shape_.back();
    const std::int64_t count = count_;
    Shape place = Shape::filled(shape_.size(), 0);
    for (std::int64_t found = 0; found < count && place[0] < shape_[0]; line += length) {
      const std::int64_t first = found;
      for (std::int64_t i = 0; i < length && found < count; ++i) {
        out[found * rank + rank - 1] = i;
        found += line[i] != 0 ? 1 : 0;
      }
      for (std::int64_t d = 0; d + 1 < rank; ++d) {
        for (std::int64_t row = first, coordinate = place[d]; row < found; ++row) out[row * rank + d] = coordinate;
      }
      place.back() = length;
      for (std::int64_t d = rank - 1; d > 0 && place[d] == shape_[d]; ++place[--d]) place[d] = 0;
    }
  }

 private:
  Shape shape_;
  std::int64_t count_;
};

std::unique_ptr<Kernel> prepare_true_coordinates(const KernelRequest& request) {
  Staging staging(request);
  staging.inputs[0] = request.inputs[0].spec().packed(MemoryFormat::contiguous);
  return prepare_staged(request, staging,
                        [](const KernelRequest& staged) { return std::make_unique<TrueCoordinatesKernel>(staged); });
}

}  // namespace

void add_indexing_kernels(Backend& backend) {
  backend.set_kernel("gather", {make_for_size<GatherKernel>});
  backend.set_kernel("scatter", {prepare_scatter});
  for (const char* name : {"true_positions", "true_coordinates"}) backend.set_kernel(name, {prepare_true_coordinates});
}

}  // namespace wick::cpu
