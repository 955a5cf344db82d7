#pragma once

#include <wick/internal/check.h>

#include <optional>
#include <protozero/pbf_reader.hpp>
#include <vector>

namespace wick::onnx {

/// One field of a protobuf message. Asking for another kind of value than it has is an error.
class Field {
 public:
  using Wire = protozero::pbf_wire_type;

  explicit Field(protozero::pbf_reader& reader) : tag(reader.tag()), wire_(reader.wire_type()) {
    if (wire_ == Wire::varint) number_ = reader.get_int64();
    if (wire_ == Wire::length_delimited) {
      const protozero::data_view view = reader.get_view();
      bytes_ = {view.data(), view.size()};
    } else if (wire_ != Wire::varint) {
      bytes_ = {reader.data().data(), wire_ == Wire::fixed32 ? 4U : 8U};
      reader.skip();
    }
  }

  std::int64_t integer() const { return expect(wire_ == Wire::varint), number_; }
  std::string_view bytes() const { return expect(wire_ != Wire::varint), bytes_; }
  std::string text() const { return std::string(bytes()); }

  /// Repeated numbers come one by one, or packed.
  template <class Take>
  void for_each_integer(const Take& take) const {
    if (wire_ == Wire::varint) return take(number_);
    for (const char* next = bytes_.data(); next != bytes_.data() + bytes_.size();)
      take(static_cast<std::int64_t>(protozero::decode_varint(&next, bytes_.data() + bytes_.size())));
  }

  std::uint32_t tag;

 private:
  void expect(bool holds) const { check(holds, "damaged: field {} holds the wrong kind of value", tag); }

  Wire wire_;
  std::int64_t number_ = 0;
  std::string_view bytes_;
};

template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) visit(Field(reader));
  } catch (const protozero::end_of_buffer_exception&) {
    fail("truncated or damaged: a part is longer than what holds it; download or copy it again");
  } catch (const protozero::exception&) {
    fail("damaged, or not an ONNX file");
  }
}

/// The last field with this number.
inline std::optional<Field> field_in(std::string_view message, std::uint32_t tag) {
  std::optional<Field> found;
  for_each_field(message, [&](const Field& field) {
    if (field.tag == tag) found = field;
  });
  return found;
}

/// Protobuf leaves out what is empty or zero.
inline std::string_view bytes_in(std::string_view message, std::uint32_t tag) {
  const std::optional<Field> field = field_in(message, tag);
  return field ? field->bytes() : std::string_view();
}

inline std::int64_t integer_in(std::string_view message, std::uint32_t tag, std::int64_t absent = 0) {
  const std::optional<Field> field = field_in(message, tag);
  return field ? field->integer() : absent;
}

}  // namespace wick::onnx
