#include <wick/internal/check.h>
#include <wick/log.h>

#include <array>
#include <cstdio>
#include <vector>

#include "codecs.h"

// These need <cstdio> before them.
#include <jerror.h>
#include <jpeglib.h>

namespace wick::image {
namespace {

/// Each scan of a progressive file is a pass over the whole picture; encoders write about ten.
constexpr int kMostScans = 500;

class JpegDecoder {
 public:
  JpegDecoder(std::string_view contents, std::string_view source) : contents_(contents), source_(source) {
    state_.err = jpeg_std_error(&errors_);
    state_.client_data = this;
    errors_.error_exit = [](j_common_ptr state) {
      state->err->format_message(state, owner(state).message_.data());
      owner(state).stop(owner(state).message_.data());
    };
    errors_.emit_message = [](j_common_ptr state, int /*level*/) {
      // libjpeg would carry on, and fill the rest of the picture with grey.
      if (state->err->msg_code == JWRN_JPEG_EOF) owner(state).stop("the file is truncated");
      if (state->err->msg_code == JWRN_HIT_MARKER) owner(state).has_gap_ = true;
    };
    progress_.progress_monitor = [](j_common_ptr state) {
      if (owner(state).state_.input_scan_number > kMostScans) owner(state).stop("it has more than 500 scans");
    };
  }

  ~JpegDecoder() { jpeg_destroy_decompress(&state_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  Decoded decode() {
    attempt([&] {
      jpeg_create_decompress(&state_);
      state_.progress = &progress_;
      jpeg_mem_src(&state_, reinterpret_cast<const unsigned char*>(contents_.data()), contents_.size());
      jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xffff);
      jpeg_read_header(&state_, TRUE);
    });
    Decoded result{new_image(state_.image_height, state_.image_width, source_), exif()};
    const bool is_cmyk = state_.num_components == 4;
    state_.out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    std::vector<std::uint8_t> inks(is_cmyk ? std::size_t{4} * state_.image_width : 0);
    const WriteGuard<std::uint8_t> pixels(result.pixels);
    attempt([&] {
      jpeg_start_decompress(&state_);
      while (state_.output_scanline < state_.output_height) {
        std::uint8_t* const row = pixels.data() + std::size_t{3} * state_.output_scanline * state_.output_width;
        JSAMPROW target = is_cmyk ? inks.data() : row;
        jpeg_read_scanlines(&state_, &target, 1);
        // Adobe's CMYK, the only kind in use, stores how much light each ink lets through.
        for (std::size_t x = 0; x < inks.size() / 4; ++x) {
          for (std::size_t c = 0; c < 3; ++c)
            row[3 * x + c] = static_cast<std::uint8_t>((inks[4 * x + c] * inks[4 * x + 3] + 127) / 255);
        }
      }
    });
    if (has_gap_) log_message(LogLevel::warning, fmt::format("{}: part of the picture is damaged", source_));
    return result;
  }

 private:
  static JpegDecoder& owner(j_common_ptr state) { return *static_cast<JpegDecoder*>(state->client_data); }

  [[noreturn]] void stop(const char* reason) {
    reason_ = reason;
    std::longjmp(landing_, 1);
  }

  template <class Calls>
  void attempt(const Calls& calls) {
    if (!completes(landing_, calls)) fail("{}: cannot read the JPEG: {}", source_, reason_);
  }

  std::string exif() const {
    constexpr std::string_view signature("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = state_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(signature)) return std::string(data.substr(signature.size()));
    }
    return {};
  }

  std::string_view contents_;
  std::string_view source_;
  jpeg_decompress_struct state_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf landing_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  const char* reason_ = "";
  bool has_gap_ = false;
};

}  // namespace

Decoded decode_jpeg(std::string_view contents, std::string_view source) {
  return JpegDecoder(contents, source).decode();
}

}  // namespace wick::image
