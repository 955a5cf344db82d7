#pragma once

#include <wick/dtype.h>

// The numbers of ONNX's fields, by message.
namespace wick::onnx {

struct ModelField {
  enum { ir_version = 1, producer = 2, graph = 7, opset = 8, metadata = 14 };
};
struct OpsetField {
  enum { domain = 1, version = 2 };
};
struct EntryField {
  enum { key = 1, value = 2 };
};
struct GraphField {
  enum { node = 1, initializer = 5, input = 11, output = 12, sparse_initializer = 15 };
};
struct NodeField {
  enum { input = 1, output = 2, name = 3, type = 4, attribute = 5, domain = 7 };
};
struct AttributeField {
  enum { name = 1, real = 2, integer = 3, text = 4, tensor = 5, reals = 7, integers = 8, kind = 20 };
};
struct AttributeKind {
  enum { real = 1, integer = 2, text = 3, tensor = 4, reals = 6, integers = 7 };
};
struct TensorField {
  enum { dims = 1, type = 2, floats = 4, int32s = 5, int64s = 7, name = 8, raw = 9, doubles = 10, external = 13 };
};
/// A value has a type, which for a tensor has an element type and a shape, which has dimensions.
struct ValueField {
  enum { name = 1, type = 2, tensor_type = 1, element_type = 1, shape = 2, dimension = 1, size = 1 };
};

/// In the order of `kDTypes`.
inline constexpr std::array<std::int64_t, kDTypes.size()> kElementTypes{9, 2, 3, 6, 7, 10, 16, 1, 11};

}  // namespace wick::onnx
