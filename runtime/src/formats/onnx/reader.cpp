#include <cstring>

#include "fields.h"
#include "schema.h"
#include "tensors.h"

namespace wick::onnx {
namespace {

/// Of nodes, tensors, attributes and inputs together, and of the names and numbers that they list.
constexpr std::int64_t kMostParts = 500'000;
constexpr std::int64_t kMostValues = 4'000'000;

bool is_standard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

class Reader {
 public:
  explicit Reader(const ParseOptions& options) : tensors_(options) {}

  Model read(std::string_view contents) {
    std::optional<std::string_view> graph;
    for_each_field(contents, [&](const Field& field) {
      if (field.tag == ModelField::producer) model_.producer = field.text();
      if (field.tag == ModelField::graph) graph = field.bytes();
      if (field.tag == ModelField::opset && is_standard(bytes_in(field.bytes(), OpsetField::domain)))
        model_.opset = integer_in(field.bytes(), OpsetField::version);
      if (field.tag != ModelField::metadata) return;
      count_part();
      model_.metadata[std::string(bytes_in(field.bytes(), EntryField::key))] =
          bytes_in(field.bytes(), EntryField::value);
    });
    check(graph && model_.opset != 0, "truncated, or not an ONNX model: it has no {}", graph ? "opset" : "graph");
    for_each_field(*graph, [&](const Field& field) {
      if (field.tag == GraphField::node) read_node(field.bytes());
      if (field.tag == GraphField::initializer) read_initializer(field.bytes());
      if (field.tag == GraphField::input) read_input(field.bytes());
      if (field.tag == GraphField::output)
        count_part(), model_.outputs.emplace_back(bytes_in(field.bytes(), ValueField::name));
      if (field.tag == GraphField::sparse_initializer) count_part(), model_.unsupported.emplace_back("sparse tensors");
    });
    // Older exporters list the weights among the inputs too.
    std::erase_if(model_.inputs, [&](const Input& input) { return model_.initializers.contains(input.name); });
    return std::move(model_);
  }

 private:
  void count_part() { check(++parts_ <= kMostParts, "the graph has more than the limit of {} parts", kMostParts); }
  void count_value() {
    check(++values_ <= kMostValues, "the graph lists more than the limit of {} values", kMostValues);
  }

  Tensor read_tensor(std::string_view message) {
    Tensor tensor = tensors_.read(message);
    if (!tensor.defined())
      model_.unsupported.push_back("tensors of " + type_name(integer_in(message, TensorField::type)));
    return tensor;
  }

  void read_initializer(std::string_view message) {
    count_part();
    const std::string name(bytes_in(message, TensorField::name));
    check(!model_.initializers.contains(name), "damaged: there are two tensors named '{:.200}'", name);
    if (const Tensor tensor = read_tensor(message); tensor.defined()) model_.initializers.set(name, tensor);
  }

  void read_input(std::string_view message) {
    count_part();
    Input& input = model_.inputs.emplace_back(Input{std::string(bytes_in(message, ValueField::name))});
    const std::string_view type = bytes_in(bytes_in(message, ValueField::type), ValueField::tensor_type);
    const std::int64_t element_type = integer_in(type, ValueField::element_type);
    input.dtype = dtype_for(element_type).value_or(DType::f32);
    if (!dtype_for(element_type))
      model_.unsupported.push_back(type.empty() ? "inputs that are no tensors"
                                                : "tensors of " + type_name(element_type));
    const std::optional<Field> shape = field_in(type, ValueField::shape);
    if (!shape) return;
    input.shape.emplace();
    for_each_field(shape->bytes(), [&](const Field& field) {
      if (field.tag == ValueField::dimension)
        input.shape->push_back(std::max<std::int64_t>(integer_in(field.bytes(), ValueField::size, -1), -1));
    });
  }

  std::vector<double> reals_in(std::string_view message, std::uint32_t tag) {
    std::vector<double> reals;
    for_each_field(message, [&](const Field& field) {
      for (std::size_t at = 0; field.tag == tag && at + sizeof(float) <= field.bytes().size(); at += sizeof(float)) {
        float real = 0;
        std::memcpy(&real, field.bytes().data() + at, sizeof real);
        count_value(), reals.push_back(real);
      }
    });
    return reals;
  }

  std::vector<std::int64_t> integers_in(std::string_view message, std::uint32_t tag) {
    std::vector<std::int64_t> integers;
    for_each_field(message, [&](const Field& field) {
      if (field.tag == tag) field.for_each_integer([&](std::int64_t one) { count_value(), integers.push_back(one); });
    });
    return integers;
  }

  Attribute read_attribute(std::string_view message) {
    count_part();
    switch (integer_in(message, AttributeField::kind)) {
      case AttributeKind::integer:
        return integer_in(message, AttributeField::integer);
      case AttributeKind::text:
        return std::string(bytes_in(message, AttributeField::text));
      case AttributeKind::integers:
        return integers_in(message, AttributeField::integers);
      case AttributeKind::reals:
        return reals_in(message, AttributeField::reals);
      case AttributeKind::real: {
        const std::vector<double> reals = reals_in(message, AttributeField::real);
        return reals.empty() ? 0 : reals.back();
      }
      case AttributeKind::tensor: {
        const Tensor tensor = read_tensor(bytes_in(message, AttributeField::tensor));
        return tensor.defined() ? Attribute(tensor) : Attribute();
      }
      default:
        return {};
    }
  }

  void read_node(std::string_view message) {
    count_part();
    Node& node = model_.nodes.emplace_back();
    std::string domain;
    for_each_field(message, [&](const Field& field) {
      if (field.tag == NodeField::input) count_value(), node.inputs.push_back(field.text());
      if (field.tag == NodeField::output) count_value(), node.outputs.push_back(field.text());
      if (field.tag == NodeField::name) node.name = field.text();
      if (field.tag == NodeField::type) node.type = field.text();
      if (field.tag == NodeField::domain) domain = field.text();
      if (field.tag == NodeField::attribute)
        node.attributes[std::string(bytes_in(field.bytes(), AttributeField::name))] = read_attribute(field.bytes());
    });
    if (!is_standard(domain)) node.type = domain + "." + node.type;
  }

  TensorReader tensors_;
  Model model_;
  std::int64_t parts_ = 0;
  std::int64_t values_ = 0;
};

}  // namespace

// The first field is the format's version, a small number.
bool is_onnx(std::string_view contents) {
  return contents.size() > 2 && contents[0] == '\x08' && contents[1] > 0 && contents[1] < ' ' && contents[2] != 0;
}

Model parse(std::string_view contents, const ParseOptions& options) { return Reader(options).read(contents); }

}  // namespace wick::onnx
