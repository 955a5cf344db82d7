#include <png.h>
#include <wick/internal/check.h>

#include <array>
#include <cstdio>

#include "codecs.h"

namespace wick::image {
namespace {

class PngDecoder {
 public:
  PngDecoder(std::string_view contents, std::string_view source) : unread_(contents), source_(source) {}
  ~PngDecoder() { png_destroy_read_struct(&state_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  Decoded decode() {
    attempt([&] {
      state_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, png_const_charp) {});
      info_ = png_create_info_struct(state_);
      if (info_ == nullptr) throw std::bad_alloc();
      png_set_read_fn(state_, this, read);
      png_read_info(state_, info_);
    });
    Decoded result{new_image(png_get_image_height(state_, info_), png_get_image_width(state_, info_), source_), {}};
    const WriteGuard<std::uint8_t> pixels(result.pixels);
    const std::size_t pitch = result.pixels.stride(0);
    attempt([&] {
      png_set_expand(state_);
      png_set_strip_16(state_);
      png_set_strip_alpha(state_);
      png_set_gray_to_rgb(state_);
      const int passes = png_set_interlace_handling(state_);
      png_read_update_info(state_, info_);
      for (int pass = 0; pass < passes; ++pass) {
        for (std::size_t row = 0; row < pixels.size(); row += pitch) png_read_row(state_, pixels.data() + row, nullptr);
      }
    });
    // EXIF data may follow the pixels. Those are whole by now, so damage there does not matter.
    completes(landing_, [&] { png_read_end(state_, info_); });
    png_uint_32 size = 0;
    png_bytep exif = nullptr;
    if (png_get_eXIf_1(state_, info_, &size, &exif) != 0) result.exif.assign(reinterpret_cast<const char*>(exif), size);
    return result;
  }

 private:
  [[noreturn]] static void stop(png_structp state, png_const_charp reason) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(state));
    std::snprintf(self.reason_.data(), self.reason_.size(), "%s", reason);
    std::longjmp(self.landing_, 1);
  }

  static void read(png_structp state, png_bytep out, std::size_t size) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(state))->unread_;
    if (size > unread.size()) stop(state, "the file is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(out), size));
  }

  template <class Calls>
  void attempt(const Calls& calls) {
    if (!completes(landing_, calls)) fail("{}: cannot read the PNG: {}", source_, reason_.data());
  }

  std::string_view unread_;
  std::string_view source_;
  png_structp state_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf landing_{};
  std::array<char, 200> reason_{};
};

}  // namespace

Decoded decode_png(std::string_view contents, std::string_view source) { return PngDecoder(contents, source).decode(); }

}  // namespace wick::image
