#include <wick/data/dataset.h>
#include <wick/idx.h>
#include <wick/internal/check.h>
#include <wick/ops/random.h>

#include <optional>

namespace wick::data {
namespace {

namespace fs = std::filesystem;

/// Unpacking tools differ on the character before "idx".
std::optional<fs::path> find_idx(const fs::path& folder, Split split, std::string_view kind, int rank) {
  for (const char separator : {'-', '.'}) {
    for (const std::string_view suffix : {"", ".gz"}) {
      const fs::path path = folder / fmt::format("{}-{}{}idx{}-ubyte{}", split == Split::train ? "train" : "t10k", kind,
                                                 separator, rank, suffix);
      if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path;
    }
  }
  return std::nullopt;
}

}  // namespace

TensorDataset::TensorDataset(std::vector<Tensor> tensors) : tensors_(std::move(tensors)) {
  check(!tensors_.empty(), "TensorDataset: the list of tensors is empty");
  for (const Tensor& tensor : tensors_) {
    check(tensor.dim() > 0 && tensor.size(0) == tensors_[0].size(0),
          "TensorDataset: shapes {} and {} do not share a first dimension", tensors_[0].shape(), tensor.shape());
  }
}

TensorTree TensorDataset::get(std::int64_t index) const {
  std::vector<Tensor> sample = tensors_;
  // Copies, so that a transform which works in place cannot change the data set.
  for (Tensor& tensor : sample) tensor = tensor[index].clone();
  return sample;
}

Subset::Subset(std::shared_ptr<const Dataset> whole, std::vector<std::int64_t> indices)
    : whole_(std::move(whole)), indices_(std::move(indices)) {
  const std::int64_t size = whole_->size();
  for (const std::int64_t index : indices_)
    check(index >= 0 && index < size, "Subset: there is no sample {} among {}", index, size);
}

std::vector<std::shared_ptr<Subset>> random_split(const std::shared_ptr<const Dataset>& whole,
                                                  const std::vector<std::int64_t>& sizes, std::uint64_t seed) {
  Generator generator(seed);
  std::vector<std::shared_ptr<Subset>> subsets;
  for (const Tensor& part : split_with_sizes(randperm(whole->size(), Device::cpu(), generator), sizes)) {
    subsets.push_back(std::make_shared<Subset>(whole, part.to_vector<std::int64_t>()));
  }
  return subsets;
}

std::shared_ptr<TensorDataset> idx_dataset(const fs::path& images, const fs::path& labels) {
  const Tensor pixels = read_idx(images);
  const Tensor classes = read_idx(labels);
  check(pixels.dim() == 3, "{}: holds {}, not images of [count, height, width]", images.string(), pixels.shape());
  check(classes.shape() == Shape{pixels.size(0)} && !is_floating_point(classes.dtype()),
        "{}: holds {} of {}, not a label for each of {} images", labels.string(), classes.dtype(), classes.shape(),
        pixels.size(0));
  return std::make_shared<TensorDataset>(std::vector{pixels.unsqueeze(1), classes.to(DType::i64)});
}

std::shared_ptr<TensorDataset> mnist(const fs::path& folder, Split split) {
  const auto file = [&](std::string_view kind, int rank) {
    const std::optional<fs::path> path = find_idx(folder, split, kind, rank);
    check(path.has_value(), "{}: there is no {}-{}-idx{}-ubyte, gzipped or not", folder.string(),
          split == Split::train ? "train" : "t10k", kind, rank);
    return *path;
  };
  const fs::path images = file("images", 3);
  return idx_dataset(images, file("labels", 1));
}

bool is_mnist_folder(const fs::path& folder) { return find_idx(folder, Split::train, "images", 3).has_value(); }

}  // namespace wick::data
