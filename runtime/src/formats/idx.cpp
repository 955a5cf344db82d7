#include <wick/file.h>
#include <wick/idx.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>
#include <wick/ops/rearrange.h>
#include <wick/storage.h>
#include <zlib.h>

#include <algorithm>
#include <array>

namespace wick {
namespace {

/// Deflate cannot shrink anything further, so a header that promises more is refused before memory is taken for it.
constexpr std::int64_t kBestCompression = 1032;

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path)
      : source_(path.string()), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    check(file_ != nullptr, "{}: cannot open the file", source_);
  }

  /// Whether there were `count` more bytes.
  bool read(void* to, std::size_t count) const {
    const bool is_whole = gzfread(to, 1, count, file_.get()) == count;
    int code = Z_OK;
    gzerror(file_.get(), &code);
    check(code == Z_OK, "{}: the compressed data are {}; download or copy the file again", source_,
          code == Z_BUF_ERROR ? "truncated" : "damaged");
    return is_whole;
  }

 private:
  std::string source_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
};

}  // namespace

Tensor read_idx(const std::filesystem::path& path) {
  const std::string source = path.string();
  const MappedFile file(path);
  const Reader reader(path);

  constexpr std::uint8_t first_type = 8;
  constexpr std::uint8_t short_type = 0x0b;
  constexpr std::array dtypes{DType::u8, DType::i8, DType::boolean, DType::f16, DType::i32, DType::f32, DType::f64};
  std::array<std::uint8_t, 4> magic{};
  const bool has_magic = reader.read(magic.data(), magic.size()) && magic[0] == 0 && magic[1] == 0;
  const std::size_t type = magic[2] - first_type;
  if (!has_magic || type >= dtypes.size() || dtypes[type] == DType::boolean || magic[3] >= kMaxRank) {
    const std::string_view other = recognise_file(file.text());
    fail("{}: not an IDX file{}{}", source, other.empty() ? "" : ": it is ", other);
  }

  Shape shape;
  auto bytes = static_cast<double>(size_of(dtypes[type]));
  for (int d = 0; d < magic[3]; ++d) {
    std::uint32_t size = 0;
    check(reader.read(&size, sizeof size), "{}: truncated inside its header", source);
    shape.push_back(__builtin_bswap32(size));
    bytes *= static_cast<double>(shape.back());
  }
  const auto truncated = [&](bool is_whole) {
    check(is_whole, "{}: truncated: it holds less than the {} that its header gives; download or copy it again", source,
          shape);
  };
  const bool is_compressed = file.text().starts_with("\x1f\x8b");
  truncated(bytes <= static_cast<double>(file.bytes().size()) * (is_compressed ? kBestCompression : 1));

  Tensor values = empty(shape, {dtypes[type], Device::cpu()});
  std::byte* const data = values.storage()->data();
  const std::int64_t size = size_of(values.dtype());
  truncated(reader.read(data, values.numel() * size));
  char surplus = 0;
  check(!reader.read(&surplus, 1), "{}: damaged: it holds more than the {} that its header gives", source, shape);
  for (std::int64_t i = 0; size > 1 && i < values.numel(); ++i)
    std::reverse(data + i * size, data + (i + 1) * size);  // big-endian
  values.storage()->mark_written();
  if (magic[2] != short_type) return values;
  const auto* const shorts = reinterpret_cast<const std::int16_t*>(data);
  return tensor(std::vector<std::int32_t>(shorts, shorts + values.numel()), Device::cpu()).view(shape);
}

}  // namespace wick
