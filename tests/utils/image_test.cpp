#include <wick/image.h>
#include <wick/preprocess.h>
#include <wick/safetensors.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

const NamedTensors& pillow() {
  static const NamedTensors tensors = load_safetensors(data_file("images_expected.safetensors")).tensors;
  return tensors;
}

TEST_CASE("pictures decode to Pillow's upright RGB pixels") {
  int count = 0;
  for (const auto& file : std::filesystem::directory_iterator(data_file("images"))) {
    const std::string name = file.path().filename();
    INFO(name);
    const Tensor image = read_image(file.path());
    REQUIRE(image.shape() == pillow().at(name).shape());
    // Releases of libjpeg differ in their rounding.
    CHECK(amax(abs(image.to(DType::i32) - pillow().at(name))).item<int>() <= (name.ends_with(".png") ? 0 : 2));
    ++count;
  }
  CHECK(count == 19);
}

TEST_CASE("a picture that is cut off or of another kind is refused") {
  for (const char* name : {"images/rgb.png", "images/rgb.JPG", "images/progressive.jpg"}) {
    const std::string whole = read_file(data_file(name));
    for (std::size_t size = 8; size + 40 < whole.size(); size += 13) {
      CHECK_FAILS("photo: cannot read the", decode_image(whole.substr(0, size), "photo"));
    }
  }
  CHECK_FAILS("it is a GIF image", decode_image("GIF89a"));
  CHECK_FAILS("it is empty", decode_image(""));
}

TEST_CASE("a picture past the size limit is refused before it is decoded") {
  std::string jpeg = read_file(data_file("images/rgb.JPG"));
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  CHECK_FAILS("60000 by 60000 pixels are more than the limit", decode_image(jpeg));
}

TEST_CASE("resizing and cropping give Pillow's pixels") {
  using Fit = ImagePreprocessing::Fit;
  const auto resized = [](Fit fit, std::int64_t size, std::int64_t crop, Interpolation interpolation) {
    const ImagePreprocessing steps{fit, size, crop, interpolation, false, 1, {0, 0, 0}, {1, 1, 1}};
    return values(preprocess(pillow().at("rgb.png"), steps)[0].permute({1, 2, 0}));
  };
  CHECK(resized(Fit::shortest_edge, 8, 7, Interpolation::bilinear) == values(pillow().at("bilinear 8 7")));
  CHECK(resized(Fit::shortest_edge, 20, 17, Interpolation::bicubic) == values(pillow().at("bicubic 20 17")));
  CHECK(resized(Fit::squash, 5, 5, Interpolation::bicubic) == values(pillow().at("squash 5")));
  CHECK_FAILS("needs a u8 image", preprocess(zeros({4, 4, 3}), {}));
}

}  // namespace
}  // namespace wick::test
