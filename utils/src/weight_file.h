#pragma once

#include <wick/checkpoint.h>
#include <wick/onnx.h>
#include <wick/pickle.h>

#include <variant>

namespace wick {

/// The weights in a file of any format that Wick reads, and the model that they belong to if the file says.
class WeightFile {
 public:
  /// `key` chooses among several models in the file.
  static WeightFile open(const std::filesystem::path& path, const std::string& key);
  static WeightFile parse(std::string_view contents, const std::string& source, const std::string& key);

  const std::string& source() const { return source_; }
  /// Without the prefixes that wrappers put before each key.
  NamedTensors state() const;
  bool has_architecture() const;
  /// Says what to do instead if there is no architecture.
  std::shared_ptr<nn::Module> model(DType dtype) const;

 private:
  struct InCheckpoint {
    Checkpoint checkpoint;
    std::string name;
  };
  struct InPickle {
    pickle::Value checkpoint;
    pickle::Value weights;
  };
  using Contents = std::variant<NamedTensors, InCheckpoint, InPickle, onnx::Model>;

  WeightFile(std::string source, Contents contents) : source_(std::move(source)), contents_(std::move(contents)) {}
  static WeightFile from_onnx(std::string_view contents, const std::string& source, const std::filesystem::path& file,
                              const std::string& key);
  static WeightFile from(SafetensorsFile file, const std::string& source, const std::string& key);

  std::string source_;
  Contents contents_;
};

}  // namespace wick
