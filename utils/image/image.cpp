#include <libexif/exif-data.h>
#include <wick/file.h>
#include <wick/image.h>
#include <wick/internal/check.h>
#include <wick/ops/factories.h>

#include <algorithm>
#include <cstring>

#include "codecs.h"

namespace wick {
namespace {

/// From 1 (upright) to 8.
int orientation_of(const std::string& exif) {
  if (exif.empty()) return 1;
  const std::string block = std::string("Exif\0\0", 6) + exif;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> data(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(block.data()), block.size()), exif_data_unref);
  const ExifEntry* entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int value = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return value >= 1 && value <= 8 ? value : 1;
}

Tensor upright(const Tensor& stored, int orientation, std::string_view source) {
  if (orientation == 1) return stored;
  // The steps in the stored picture for one pixel down and one to the right in the upright one.
  const bool is_transposed = orientation >= 5;
  const std::int64_t row_step =
      stored.stride(0) * (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7 ? -1 : 1);
  const std::int64_t pixel_step =
      stored.stride(1) * (orientation == 2 || orientation == 3 || orientation >= 7 ? -1 : 1);
  const std::int64_t down = is_transposed ? pixel_step : row_step;
  const std::int64_t right = is_transposed ? row_step : pixel_step;
  const std::int64_t height = stored.size(is_transposed ? 1 : 0);
  const std::int64_t width = stored.size(is_transposed ? 0 : 1);
  const std::uint8_t* const corner = stored.data<std::uint8_t>().data() -
                                     std::min<std::int64_t>(down, 0) * (height - 1) -
                                     std::min<std::int64_t>(right, 0) * (width - 1);

  Tensor result = image::new_image(height, width, source);
  const WriteGuard<std::uint8_t> guard(result);
  std::uint8_t* const out = guard.data();
  constexpr std::int64_t strip = 64;  // columns whose source lines stay in the cache when transposing
  for (std::int64_t left = 0; left < width; left += strip) {
    for (std::int64_t y = 0; y < height; ++y) {
      for (std::int64_t x = left; x < std::min(left + strip, width); ++x)
        std::memcpy(out + (y * width + x) * 3, corner + y * down + x * right, 3);
    }
  }
  return result;
}

}  // namespace

Tensor image::new_image(std::int64_t height, std::int64_t width, std::string_view source) {
  check(height * width <= kMaxImagePixels, "{}: {} by {} pixels are more than the limit of {}", source, width, height,
        kMaxImagePixels);
  return empty({height, width, 3}, {DType::u8, Device::cpu()});
}

Tensor decode_image(std::string_view contents, std::string_view source) {
  const bool is_jpeg = contents.starts_with("\xff\xd8\xff");
  if (!is_jpeg && !contents.starts_with("\x89PNG")) {
    const std::string_view other = recognise_file(contents);
    fail("{}: not a JPEG or PNG image{}{}", source, other.empty() ? "" : ": it is ", other);
  }
  const image::Decoded decoded = is_jpeg ? image::decode_jpeg(contents, source) : image::decode_png(contents, source);
  return upright(decoded.pixels, orientation_of(decoded.exif), source);
}

Tensor read_image(const std::filesystem::path& path) { return decode_image(MappedFile(path).text(), path.string()); }

}  // namespace wick
