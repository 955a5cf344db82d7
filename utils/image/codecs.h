#pragma once

#include <wick/tensor.h>

#include <csetjmp>
#include <string>
#include <string_view>

namespace wick::image {

/// A picture as it is stored, before its orientation is applied.
struct Decoded {
  Tensor pixels;
  std::string exif;  ///< a TIFF structure, or empty
};

Decoded decode_jpeg(std::string_view contents, std::string_view source);
Decoded decode_png(std::string_view contents, std::string_view source);

/// An uninitialised RGB image; refuses more than `kMaxImagePixels`.
Tensor new_image(std::int64_t height, std::int64_t width, std::string_view source);

/// Whether `calls` finished. Both codecs report errors by `longjmp`, so `calls` must own nothing that has a destructor.
template <class Calls>
bool completes(std::jmp_buf& landing, const Calls& calls) {
  if (setjmp(landing) != 0) return false;
  calls();
  return true;
}

}  // namespace wick::image
