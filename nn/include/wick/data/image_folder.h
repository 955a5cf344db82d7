#pragma once

#include <wick/data/dataset.h>

#include <functional>
#include <string>

namespace wick::data {

struct ImageFolderOptions {
  /// The classes in the order of their labels, such as the training set's; by default the folders' sorted names.
  std::vector<std::string> classes{};

  /// In lower case; a file's may be in any.
  std::vector<std::string> extensions{".jpg", ".jpeg", ".jfif", ".png"};
};

/// The pictures at any depth in each folder of a root, with one class for each folder. A sample is an image of
/// [C, H, W] and an i64 label. Other files, empty folders and pictures that cannot be read are skipped and reported.
class WICK_API ImageFolder : public Dataset {
 public:
  /// Gives [H, W, C] or throws `Error`, as `wick::read_image` does.
  using Decoder = std::function<Tensor(const std::filesystem::path&)>;

  struct Sample {
    std::filesystem::path path;
    std::int64_t label;
  };

  ImageFolder(const std::filesystem::path& root, Decoder decoder, const ImageFolderOptions& options = {});

  std::int64_t size() const override { return std::ssize(samples_); }
  TensorTree get(std::int64_t index) const override;

  const std::vector<std::string>& classes() const { return classes_; }
  const std::vector<Sample>& samples() const { return samples_; }

 private:
  Decoder decoder_;
  std::vector<std::string> classes_;
  std::vector<Sample> samples_;
};

}  // namespace wick::data
