#include "tensors.h"

#include <wick/internal/naming_file.h>
#include <wick/storage.h>

#include <charconv>

#include "fields.h"
#include "schema.h"

namespace wick::onnx {
namespace {

namespace fs = std::filesystem;

/// Tensors may share external data, which each then copies.
constexpr std::int64_t kMostSharing = 4;
constexpr std::int64_t kFreeBytes = 256 << 20;

bool is_within(const fs::path& folder, const fs::path& path) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

fs::path data_file(const fs::path& model, const std::string& location) {
  check(!model.empty(), "its data are in the file '{:.200}', so the model must be opened from its folder", location);
  std::error_code error;
  const auto resolved = [&](const fs::path& path) { return fs::weakly_canonical(path, error); };
  const fs::path folder = resolved(fs::absolute(model).parent_path());
  const fs::path named = (folder / location).lexically_normal();
  // In the hub's cache, the model and its data are both links into another folder.
  const bool is_inside =
      location.find('\0') == std::string::npos && is_within(folder, named) &&
      (is_within(folder, resolved(named)) || resolved(named).parent_path() == resolved(model).parent_path());
  check(is_inside, "its data file '{:.200}' lies outside the model's folder", location);
  check(fs::is_regular_file(named, error), "its data file '{:.200}' is missing; copy it beside the model", location);
  return resolved(named);
}

std::int64_t count_in(const std::map<std::string, std::string>& entries, const char* key, std::int64_t absent) {
  if (!entries.contains(key)) return absent;
  const std::string& text = entries.at(key);
  std::int64_t count = -1;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), count).ptr;
  check(count >= 0 && end == text.data() + text.size(), "its {} is '{:.40}', not a count", key, text);
  return count;
}

}  // namespace

std::optional<DType> dtype_for(std::int64_t type) {
  const auto* const found = std::find(kElementTypes.begin(), kElementTypes.end(), type);
  return found == kElementTypes.end() ? std::nullopt : std::optional(kDTypes[found - kElementTypes.begin()]);
}

std::string type_name(std::int64_t type) {
  if (const std::optional<DType> dtype = dtype_for(type)) return std::string(to_string(*dtype));
  for (const auto& [number, name] : {std::pair(4, "u16"), {5, "i16"}, {8, "string"}, {12, "u32"}, {13, "u64"}}) {
    if (type == number) return name;
  }
  return fmt::format("type {}", type);
}

std::string_view TensorReader::external_data(const std::map<std::string, std::string>& entries, std::int64_t bytes) {
  check(entries.contains("location"), "its external data have no location");
  const fs::path path = data_file(options_.file, entries.at("location"));
  const auto [file, is_new] = files_.try_emplace(path, path);
  const std::string_view all = file->second.text();
  if (is_new) mapped_bytes_ += std::ssize(all);
  const std::int64_t offset = count_in(entries, "offset", 0);
  const std::int64_t length = count_in(entries, "length", bytes);
  check(offset <= std::ssize(all) && length <= std::ssize(all) - offset,
        "truncated: it needs {} bytes from {} on, but '{:.200}' has {}; download or copy it again", length, offset,
        entries.at("location"), all.size());
  taken_bytes_ += length;
  check(taken_bytes_ <= kMostSharing * mapped_bytes_ + kFreeBytes, "the tensors read their data files over {} times",
        kMostSharing);
  return all.substr(offset, length);
}

Tensor TensorReader::read(std::string_view message) {
  const std::optional<DType> dtype = dtype_for(integer_in(message, TensorField::type));
  if (!dtype) return {};
  return naming_file(fmt::format("tensor '{:.200}'", bytes_in(message, TensorField::name)), [&] {
    Shape shape;
    std::string listed;
    std::optional<std::string_view> raw;
    std::map<std::string, std::string> external;
    // Narrow numbers, and the bits of 16-bit floats, are listed as wide ones.
    const auto list = [&](std::int64_t number) {
      listed.append(reinterpret_cast<const char*>(&number), size_of(*dtype));
    };
    for_each_field(message, [&](const Field& field) {
      if (field.tag == TensorField::dims) field.for_each_integer([&](std::int64_t size) { shape.push_back(size); });
      if (field.tag == TensorField::floats || field.tag == TensorField::doubles) listed += field.bytes();
      if (field.tag == TensorField::int32s || field.tag == TensorField::int64s) field.for_each_integer(list);
      if (field.tag == TensorField::raw) raw = field.bytes();
      if (field.tag != TensorField::external) return;
      const std::string key(bytes_in(field.bytes(), EntryField::key));
      if (key == "location" || key == "offset" || key == "length")
        external[key] = bytes_in(field.bytes(), EntryField::value);
    });
    const TensorSpec spec = TensorSpec::contiguous(shape, *dtype, Device::cpu());
    const std::string_view data =
        external.empty() ? raw.value_or(listed) : external_data(external, spec.extent_bytes());
    if (options_.allows_missing_data && !raw && data.empty())
      return Tensor(TensorSpec::contiguous(shape, *dtype, Device::meta()));
    check(std::ssize(data) == spec.extent_bytes(), "damaged: {} of {} needs {} bytes, not {}", *dtype, shape,
          spec.extent_bytes(), data.size());
    const Tensor result(*dtype == DType::boolean ? TensorSpec::contiguous(shape, DType::u8, Device::cpu()) : spec);
    std::copy(data.begin(), data.end(), reinterpret_cast<char*>(result.storage()->data()));
    result.storage()->mark_written();
    return result.to(*dtype);
  });
}

Tensor parse_tensor(std::string_view contents) {
  Tensor result = TensorReader({}).read(contents);
  check(result.defined(), "Wick has no dtype for {}", type_name(integer_in(contents, TensorField::type)));
  return result;
}

}  // namespace wick::onnx
