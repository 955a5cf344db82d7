#include <wick/onnx.h>

#include <protozero/pbf_writer.hpp>

#include "schema.h"

namespace wick::onnx {
namespace {

using Writer = protozero::pbf_writer;

constexpr std::int64_t kFormatVersion = 10;

/// Unlike protozero's own nesting, this keeps an empty message.
template <class Fill>
void add_message(Writer& parent, std::uint32_t tag, const Fill& fill) {
  std::string bytes;
  Writer writer(bytes);
  fill(writer);
  parent.add_message(tag, bytes);
}

void write_tensor(Writer& out, const Tensor& tensor, const std::string& name) {
  for (const std::int64_t size : tensor.shape()) out.add_int64(TensorField::dims, size);
  out.add_int64(TensorField::type, kElementTypes[static_cast<int>(tensor.dtype())]);
  out.add_string(TensorField::name, name);
  if (tensor.device().is_meta()) return;
  const Tensor plain = tensor.detach().to(Device::cpu(), tensor.dtype(), MemoryFormat::contiguous);
  out.add_bytes(TensorField::raw, plain.numel() == 0 ? "" : static_cast<const char*>(plain.strided_data()),
                plain.spec().extent_bytes());
}

void write_attribute(Writer& out, const Attribute& attribute) {
  constexpr std::array<int, std::variant_size_v<Attribute>> kinds{0,
                                                                  AttributeKind::integer,
                                                                  AttributeKind::real,
                                                                  AttributeKind::text,
                                                                  AttributeKind::tensor,
                                                                  AttributeKind::integers,
                                                                  AttributeKind::reals};
  out.add_int64(AttributeField::kind, kinds[attribute.index()]);
  if (const auto* const integer = std::get_if<std::int64_t>(&attribute))
    out.add_int64(AttributeField::integer, *integer);
  if (const auto* const real = std::get_if<double>(&attribute))
    out.add_float(AttributeField::real, static_cast<float>(*real));
  if (const auto* const text = std::get_if<std::string>(&attribute)) out.add_string(AttributeField::text, *text);
  if (const auto* const tensor = std::get_if<Tensor>(&attribute))
    add_message(out, AttributeField::tensor, [&](Writer& inner) { write_tensor(inner, *tensor, ""); });
  if (const auto* const integers = std::get_if<std::vector<std::int64_t>>(&attribute))
    out.add_packed_int64(AttributeField::integers, integers->begin(), integers->end());
  if (const auto* const reals = std::get_if<std::vector<double>>(&attribute)) {
    for (const double real : *reals) out.add_float(AttributeField::reals, static_cast<float>(real));
  }
}

void write_node(Writer& out, const Node& node) {
  for (const std::string& input : node.inputs) out.add_string(NodeField::input, input);
  for (const std::string& output : node.outputs) out.add_string(NodeField::output, output);
  out.add_string(NodeField::name, node.name);
  out.add_string(NodeField::type, node.type);
  for (const auto& entry : node.attributes) {
    add_message(out, NodeField::attribute, [&](Writer& attribute) {
      attribute.add_string(AttributeField::name, entry.first);
      write_attribute(attribute, entry.second);
    });
  }
}

void write_input(Writer& out, const Input& input) {
  out.add_string(ValueField::name, input.name);
  Writer type(out, ValueField::type);
  Writer tensor(type, ValueField::tensor_type);
  tensor.add_int64(ValueField::element_type, kElementTypes[static_cast<int>(input.dtype)]);
  if (!input.shape) return;
  add_message(tensor, ValueField::shape, [&](Writer& shape) {
    for (const std::int64_t size : *input.shape) {
      add_message(shape, ValueField::dimension, [&](Writer& dimension) {
        if (size >= 0) dimension.add_int64(ValueField::size, size);
      });
    }
  });
}

}  // namespace

std::string serialize(const Model& model) {
  std::string bytes;
  Writer out(bytes);
  out.add_int64(ModelField::ir_version, kFormatVersion);
  out.add_string(ModelField::producer, model.producer);
  add_message(out, ModelField::graph, [&](Writer& graph) {
    for (const Node& node : model.nodes)
      add_message(graph, GraphField::node, [&](Writer& own) { write_node(own, node); });
    for (const auto& entry : model.initializers)
      add_message(graph, GraphField::initializer, [&](Writer& own) { write_tensor(own, entry.second, entry.first); });
    for (const Input& input : model.inputs)
      add_message(graph, GraphField::input, [&](Writer& own) { write_input(own, input); });
    for (const std::string& name : model.outputs)
      add_message(graph, GraphField::output, [&](Writer& own) { own.add_string(ValueField::name, name); });
  });
  add_message(out, ModelField::opset, [&](Writer& opset) { opset.add_int64(OpsetField::version, model.opset); });
  for (const auto& entry : model.metadata) {
    add_message(out, ModelField::metadata, [&](Writer& own) {
      own.add_string(EntryField::key, entry.first);
      own.add_string(EntryField::value, entry.second);
    });
  }
  return bytes;
}

}  // namespace wick::onnx
