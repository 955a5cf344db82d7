#pragma once

#include <wick/file.h>
#include <wick/onnx.h>

namespace wick::onnx {

/// Makes tensors of messages, whose data may lie in other files.
class TensorReader {
 public:
  explicit TensorReader(ParseOptions options) : options_(std::move(options)) {}

  /// Undefined if Wick lacks its element type.
  Tensor read(std::string_view message);

 private:
  std::string_view external_data(const std::map<std::string, std::string>& entries, std::int64_t bytes);

  ParseOptions options_;
  std::map<std::filesystem::path, MappedFile> files_;
  std::int64_t mapped_bytes_ = 0;
  std::int64_t taken_bytes_ = 0;
};

}  // namespace wick::onnx
