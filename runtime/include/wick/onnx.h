#pragma once

#include <wick/named_tensors.h>

#include <filesystem>
#include <optional>
#include <variant>

/// The contents of an ONNX file, as plain data. `nn::OnnxModel` runs them.
namespace wick::onnx {

/// Empty for the kinds that Wick does not read, such as a graph.
using Attribute = std::variant<std::monostate, std::int64_t, double, std::string, Tensor, std::vector<std::int64_t>,
                               std::vector<double>>;

struct Node {
  /// With its domain before it, unless that is the standard one.
  std::string type;
  /// An omitted one is "".
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes{};
  std::string name{};
};

struct Input {
  std::string name;
  DType dtype = DType::f32;
  /// With -1 for a size that may vary; absent if even the rank may.
  std::optional<Shape> shape{};
};

struct Model {
  std::int64_t opset = 0;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  std::vector<Node> nodes;
  NamedTensors initializers{};
  std::map<std::string, std::string> metadata{};
  std::string producer{};
  /// What the file has and Wick does not, such as a tensor of strings.
  std::vector<std::string> unsupported{};
};

struct ParseOptions {
  /// The file that the contents come from, beside which external data lie.
  std::filesystem::path file{};
  /// Whether an initializer without data becomes a tensor on `meta`, and is no error.
  bool allows_missing_data = false;
};

/// Whether `contents` start as ONNX files do.
WICK_API bool is_onnx(std::string_view contents);

/// The result does not depend on `contents` or on any file.
WICK_API Model parse(std::string_view contents, const ParseOptions& options = {});
/// For a file of one tensor.
WICK_API Tensor parse_tensor(std::string_view contents);

/// What `parse` reads back. Tensors on `meta` have no data in it, and outputs no types.
WICK_API std::string serialize(const Model& model);

/// For the number of an element type; empty if Wick lacks it.
WICK_API std::optional<DType> dtype_for(std::int64_t type);
WICK_API std::string type_name(std::int64_t type);

}  // namespace wick::onnx
