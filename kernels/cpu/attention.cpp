#include <wick/ops/attention.h>
#include <wick/parallel.h>

#include <limits>
#include <utility>

#include "kernels.h"
#include "loops.h"
#include "matrix_view.h"
#include "multiply.h"
#include "staging.h"
#include "workspace.h"

namespace wick::cpu {
namespace {

enum Input : std::size_t { kQuery, kKey, kValue, kMask, kGrad };

/// Attention and its gradient, a block of one head's queries at a time. A block's scores are whole rows that stay in
/// the cache, and the backward pass computes them again, so nothing of the size queries x keys is ever stored.
template <class T>
class AttentionKernel final : public Kernel {
 public:
  explicit AttentionKernel(const KernelRequest& request)
      : attention_(request.attributes_as<AttentionAttributes>()),
        is_backward_(request.outputs.size() > 1),
        heads_(request.inputs[kQuery].size(1)),
        total_heads_(request.inputs[kQuery].size(0) * heads_),
        queries_(request.inputs[kQuery].size(2)),
        keys_(request.inputs[kKey].size(2)),
        features_(request.inputs[kKey].size(3)),
        value_features_(request.inputs[kValue].size(3)),
        block_rows_(std::clamp<std::int64_t>(kBlockScores / keys_, 24, 48)),
        key_pitch_(skewed_pitch<T>(keys_)),
        feature_pitch_(skewed_pitch<T>(std::max(features_, value_features_))),
        threads_(request.threads) {
    for (const Tensor& input : request.inputs) input_strides_.push_back(strides_of(input));
    for (const Tensor& output : request.outputs) output_strides_.push_back(strides_of(output));
    scales_ = workspace_.add<T>(keys_);
    packed_head_ = workspace_.add<std::int64_t>(1, threads_);
    key_columns_ = workspace_.add<T>(features_ * key_pitch_, threads_);
    rows_ = workspace_.add<T>(keys_ * feature_pitch_, threads_);
    weights_ = workspace_.add<T>(block_rows_ * key_pitch_, threads_);
    if (!is_backward_) return;
    value_columns_ = workspace_.add<T>(value_features_ * key_pitch_, threads_);
    score_grads_ = workspace_.add<T>(block_rows_ * key_pitch_, threads_);
    block_ = workspace_.add<T>(block_rows_ * feature_pitch_, threads_);
  }

  void run(const KernelContext& context, Inputs inputs, Outputs outputs) const override {
    std::fill_n(scales_.in(context.workspace), keys_, static_cast<T>(attention_.scale));
    for (int worker = 0; worker < threads_; ++worker) *packed_head_.in(context.workspace, worker) = -1;
    const std::int64_t blocks = ceil_div(queries_, block_rows_);
    // All of a head's queries add to the gradients of its keys and values, so there one thread takes the whole head.
    parallel_for(threads_, total_heads_ * (is_backward_ ? 1 : blocks), [&](std::int64_t index, int worker) {
      const Task task{context.workspace, worker, inputs, outputs, is_backward_ ? index : index / blocks};
      is_backward_ ? backward(task) : forward(task, index % blocks * block_rows_);
    });
  }

  std::int64_t workspace_bytes() const override { return workspace_.bytes(); }

 private:
  static constexpr std::int64_t kBlockScores = 48 << 10;

  struct Task {
    std::byte* workspace;
    int worker;
    Inputs inputs;
    Outputs outputs;
    std::int64_t head;

    T* operator[](const Scratch<T>& scratch) const { return scratch.in(workspace, worker); }
  };

  /// With zeros along the dimensions that a mask broadcasts over.
  static Shape strides_of(const Tensor& tensor) {
    Shape strides = Shape::filled(3, 0);
    for (std::size_t d = 0; tensor.defined() && d < 3; ++d)
      strides[d] = tensor.shape()[d] == 1 ? 0 : tensor.strides()[d];
    return strides;
  }

  std::int64_t offset(const Shape& strides, const Task& task, std::int64_t row) const {
    return task.head / heads_ * strides[0] + task.head % heads_ * strides[1] + row * strides[2];
  }

  StridedMatrix<T> input(const Task& task, Input which, std::int64_t row = 0) const {
    return {static_cast<const T*>(task.inputs[which]) + offset(input_strides_[which], task, row),
            input_strides_[which][2]};
  }

  OutputBlock<T> output(const Task& task, std::size_t which, std::int64_t row, std::int64_t rows,
                        std::int64_t columns) const {
    return {static_cast<T*>(task.outputs[which]) + offset(output_strides_[which], task, row), output_strides_[which][2],
            rows, columns};
  }

  /// Copies rows to where whole vectors can be read, with zeros after them so that no stray subnormal slows the sums.
  StridedMatrix<T> pack(const StridedMatrix<T>& from, std::int64_t rows, std::int64_t columns, T* to,
                        std::int64_t pitch) const {
    const T zero = 0;
    copy_({&zero, 0, 0, to + columns, pitch, 1, rows, round_up(columns, loops_.lanes) - columns});
    copy_({from.data, from.pitch, from.step, to, pitch, 1, rows, columns});
    return {to, pitch};
  }

  static StridedMatrix<T> transposed(const StridedMatrix<T>& matrix) {
    return {matrix.data, matrix.step, matrix.pitch};
  }

  /// The softmax of a block's scores, over as many keys as its last query can see.
  OutputBlock<T> attend(const Task& task, std::int64_t first) const {
    const std::int64_t rows = std::min(block_rows_, queries_ - first);
    const OutputBlock<T> weights{task[weights_], key_pitch_, rows,
                                 attention_.causal ? std::min(keys_, first + rows) : keys_};
    MatrixProduct<T> scores{input(task, kQuery, first),
                            {task[key_columns_], key_pitch_},
                            features_,
                            weights,
                            {.scale = scales_.in(task.workspace)}};
    if (task.inputs[kMask] != nullptr) {
      scores.finish.residual = input(task, kMask, first).data;
      scores.finish.residual_pitch = input_strides_[kMask][2];
    }
    scores.run(loops_);
    for (std::int64_t row = 0; attention_.causal && first + row + 1 < weights.columns; ++row) {
      std::fill_n(weights.data + row * key_pitch_ + first + row + 1, weights.columns - first - row - 1,
                  -std::numeric_limits<T>::infinity());
    }
    row_loops_.softmax({.values = weights.data, .out = weights, .allows_masked_rows = true});
    return weights;
  }

  void forward(const Task& task, std::int64_t first) const {
    if (std::exchange(*packed_head_.in(task.workspace, task.worker), task.head) != task.head) {
      pack(transposed(input(task, kKey)), features_, keys_, task[key_columns_], key_pitch_);
      pack(input(task, kValue), keys_, value_features_, task[rows_], feature_pitch_);
    }
    const OutputBlock<T> weights = attend(task, first);
    MatrixProduct<T>{{weights.data, key_pitch_},
                     {task[rows_], feature_pitch_},
                     weights.columns,
                     output(task, 0, first, weights.rows, value_features_)}
        .run(loops_);
  }

  void backward(const Task& task) const {
    pack(transposed(input(task, kKey)), features_, keys_, task[key_columns_], key_pitch_);
    const StridedMatrix<T> values =
        pack(transposed(input(task, kValue)), value_features_, keys_, task[value_columns_], key_pitch_);
    const StridedMatrix<T> keys = pack(input(task, kKey), keys_, features_, task[rows_], feature_pitch_);
    const T zero = 0;
    for (const auto& [which, columns] : {std::pair(kKey, features_), {kValue, value_features_}}) {
      const OutputBlock<T> grads = output(task, which, 0, keys_, columns);
      copy_({&zero, 0, 0, grads.data, grads.pitch, 1, keys_, columns});
    }
    for (std::int64_t first = 0; first < queries_; first += block_rows_) {
      const OutputBlock<T> weights = attend(task, first);
      const std::int64_t rows = weights.rows;
      const std::int64_t seen = weights.columns;
      const StridedMatrix<T> grads =
          pack(input(task, kGrad, first), rows, value_features_, task[block_], feature_pitch_);
      MatrixProduct<T>{{weights.data, 1, key_pitch_}, grads, rows, output(task, kValue, 0, seen, value_features_)}
          .accumulating(true)
          .run(loops_);

      const OutputBlock<T> scores{task[score_grads_], key_pitch_, rows, seen};
      MatrixProduct<T>{grads, values, value_features_, scores, {.scale = scales_.in(task.workspace)}}.run(loops_);
      row_loops_.softmax_backward({.values = weights.data, .grads = scores.data, .out = scores});
      MatrixProduct<T>{{scores.data, key_pitch_}, keys, seen, output(task, kQuery, first, rows, features_)}.run(loops_);
      const StridedMatrix<T> queries = pack(input(task, kQuery, first), rows, features_, task[block_], feature_pitch_);
      MatrixProduct<T>{{scores.data, 1, key_pitch_}, queries, rows, output(task, kKey, 0, seen, features_)}
          .accumulating(true)
          .run(loops_);
    }
  }

  const WindowLoops<T>& loops_ = window_loops<T>();
  const RowLoops<T>& row_loops_ = row_loops<T>();
  CopyLoop copy_ = copy_loop(dtype_of<T>(), dtype_of<T>());
  AttentionAttributes attention_;
  bool is_backward_;
  std::int64_t heads_;
  std::int64_t total_heads_;
  std::int64_t queries_;
  std::int64_t keys_;
  std::int64_t features_;
  std::int64_t value_features_;
  std::int64_t block_rows_;
  std::int64_t key_pitch_;
  std::int64_t feature_pitch_;
  int threads_;
  std::vector<Shape> input_strides_;
  std::vector<Shape> output_strides_;

  WorkspaceLayout workspace_;
  Scratch<T> scales_;
  Scratch<std::int64_t> packed_head_;
  Scratch<T> key_columns_;
  Scratch<T> value_columns_;
  Scratch<T> rows_;  ///< the values going forward, and the keys going backward
  Scratch<T> weights_;
  Scratch<T> score_grads_;
  Scratch<T> block_;
};

std::unique_ptr<Kernel> prepare_attention(const KernelRequest& request) {
  const DType dtype = compute_dtype(request.outputs[0].dtype());
  const auto form = [&](const Tensor& tensor, std::int64_t columns) -> std::optional<TensorSpec> {
    Shape shape = tensor.shape();
    if (tensor.dtype() == dtype && shape[3] == columns && (columns == 1 || tensor.stride(3) == 1)) return std::nullopt;
    shape[3] = columns;
    return dense_matrix(shape, 3, dtype);
  };
  Staging staging(request);
  for (std::size_t i = 0; i < request.inputs.size(); ++i) {
    const Tensor& input = request.inputs[i];
    if (input.defined()) staging.inputs[i] = form(input, i == kMask ? request.inputs[kKey].size(2) : input.size(3));
  }
  for (std::size_t i = 0; i < request.outputs.size(); ++i)
    staging.outputs[i] = form(request.outputs[i], request.outputs[i].size(3));
  return prepare_staged(request, staging, [&](const KernelRequest& staged) {
    return make_floating_kernel<AttentionKernel>(dtype, staged);
  });
}

}  // namespace

void add_attention_kernels(Backend& backend) {
  backend.set_kernel("attention", {prepare_attention});
  backend.set_kernel("attention_backward", {prepare_attention});
}

}  // namespace wick::cpu
