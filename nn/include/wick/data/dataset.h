#pragma once

#include <wick/error.h>
#include <wick/tensor_tree.h>

#include <filesystem>
#include <memory>
#include <vector>

namespace wick::data {

/// Samples by number; derive from it for your own. A loader with several workers calls `get` from all of them at once.
class WICK_API Dataset {
 public:
  virtual ~Dataset() = default;

  virtual std::int64_t size() const = 0;

  /// Usually a list of an input and its target: `std::vector{image, label}`.
  virtual TensorTree get(std::int64_t index) const = 0;
};

/// Thrown by `Dataset::get`, this has a loader report the sample once and go on without it.
class WICK_API UnreadableSample : public Error {
 public:
  using Error::Error;
};

/// The entries of the first dimension, which all the tensors share.
class WICK_API TensorDataset : public Dataset {
 public:
  explicit TensorDataset(std::vector<Tensor> tensors);

  std::int64_t size() const override { return tensors_[0].size(0); }
  TensorTree get(std::int64_t index) const override;
  const std::vector<Tensor>& tensors() const { return tensors_; }

 private:
  std::vector<Tensor> tensors_;
};

class WICK_API Subset : public Dataset {
 public:
  Subset(std::shared_ptr<const Dataset> whole, std::vector<std::int64_t> indices);

  std::int64_t size() const override { return std::ssize(indices_); }
  TensorTree get(std::int64_t index) const override { return whole_->get(indices_.at(index)); }

 private:
  std::shared_ptr<const Dataset> whole_;
  std::vector<std::int64_t> indices_;
};

/// Disjoint subsets of these sizes, which add up to the whole.
WICK_API std::vector<std::shared_ptr<Subset>> random_split(const std::shared_ptr<const Dataset>& whole,
                                                           const std::vector<std::int64_t>& sizes,
                                                           std::uint64_t seed = 0);

/// Images of [1, H, W] and i64 labels, from a pair of IDX files.
WICK_API std::shared_ptr<TensorDataset> idx_dataset(const std::filesystem::path& images,
                                                    const std::filesystem::path& labels);

enum class Split { train, test };

/// `idx_dataset` for a folder with MNIST's file names, such as "train-images-idx3-ubyte.gz".
WICK_API std::shared_ptr<TensorDataset> mnist(const std::filesystem::path& folder, Split split);
WICK_API bool is_mnist_folder(const std::filesystem::path& folder);

}  // namespace wick::data
