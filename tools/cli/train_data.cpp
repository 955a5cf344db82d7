#include "train_data.h"

#include <wick/image.h>
#include <wick/internal/check.h>
#include <wick/ops.h>

#include <algorithm>

namespace wick::cli {
namespace {

namespace fs = std::filesystem;
using Fit = ImagePreprocessing::Fit;

constexpr std::int64_t kMostClasses = 100'000;

/// Of the pixels, between 0 and 1. A sample of the images is enough.
ImagePreprocessing measure(const Tensor& images) {
  const Tensor pixels = images.slice(0, 0, images.size(0), images.size(0) / 4096 + 1) / 255;
  const std::int64_t side = images.size(3);
  return {.fit = images.size(2) == side ? Fit::squash : Fit::none,
          .resize = side,
          .crop = side,
          .mean = {mean(pixels).item<double>()},
          .deviation = {std::max(std(pixels, {}, false).item<double>(), 1e-3)}};
}

TrainData open_idx(const fs::path& folder) {
  const auto train = data::mnist(folder, data::Split::train);
  const auto test = data::mnist(folder, data::Split::test);
  const Tensor& images = train->tensors()[0];
  for (const Tensor& own : {images, test->tensors()[0]}) {
    check(own.dtype() == DType::u8 && own.numel() > 0 && own[0].shape() == images[0].shape(),
          "{}: the training and test images must be bytes of one size, not {} of {}", folder.string(), own.dtype(),
          own.shape());
  }
  const Tensor labels = cat({train->tensors()[1], test->tensors()[1]});
  const auto classes = amax(labels).item<std::int64_t>() + 1;
  check(amin(labels).item<std::int64_t>() >= 0 && classes <= kMostClasses, "{}: the labels must be from 0 to {}",
        folder.string(), kMostClasses - 1);

  TrainData result{
      .train = train, .validation = test, .native = measure(images), .native_size = {images.size(2), images.size(3)}};
  // The files have MNIST's names and no class names, but their first labels tell the two apart.
  result.can_flip = train->size() == 60'000 && equal(labels.slice(0, 0, 10), tensor({9, 0, 0, 3, 0, 2, 7, 2, 5, 5}));
  if (result.can_flip)
    result.classes = {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat",
                      "Sandal",      "Shirt",   "Sneaker",  "Bag",   "Ankle boot"};
  while (std::ssize(result.classes) < classes) result.classes.push_back(std::to_string(result.classes.size()));
  return result;
}

std::optional<fs::path> first_folder(const fs::path& root, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (std::error_code ignored; fs::is_directory(root / name, ignored)) return root / name;
  }
  return std::nullopt;
}

/// Whether a folder holds class folders, as opposed to being the class "train".
bool holds_folders(const fs::path& folder) {
  return std::any_of(fs::directory_iterator(folder), fs::directory_iterator(), [](const fs::directory_entry& entry) {
    return entry.is_directory() && !entry.path().filename().string().starts_with('.');
  });
}

/// Sets aside a tenth of each class, so that none is missing from either part.
void split(const std::shared_ptr<const data::ImageFolder>& all, std::uint64_t seed, TrainData& result) {
  Generator generator(seed);
  std::vector<std::int64_t> seen(all->classes().size());
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> aside;
  for (const std::int64_t index : randperm(all->size(), Device::cpu(), generator).to_vector<std::int64_t>()) {
    (seen[all->samples()[index].label]++ % 10 == 1 ? aside : kept).push_back(index);
  }
  check(!aside.empty(), "each class has one picture, which leaves none to validate on");
  result.train = std::make_shared<data::Subset>(all, kept);
  result.validation = std::make_shared<data::Subset>(all, aside);
}

TrainData open_class_folders(const fs::path& root, std::uint64_t seed) {
  std::optional<fs::path> train = first_folder(root, {"train", "Train", "training", "Training"});
  if (train && !holds_folders(*train)) train.reset();
  const auto pictures = std::make_shared<const data::ImageFolder>(train.value_or(root), read_image);
  TrainData result{.train = pictures, .classes = pictures->classes()};
  check(result.classes.size() > 1,
        "{}: '{}' is the only class; there must be a folder of pictures for each of two or more",
        train.value_or(root).string(), result.classes[0]);
  const std::optional<fs::path> validation = first_folder(
      root, {"val", "Val", "valid", "Valid", "validation", "Validation", "test", "Test", "testing", "Testing"});
  if (train && validation && holds_folders(*validation)) {
    result.validation = std::make_shared<data::ImageFolder>(*validation, read_image,
                                                            data::ImageFolderOptions{.classes = result.classes});
  } else {
    split(pictures, seed, result);
  }
  return result;
}

data::ImageTransform to_input(const ImagePreprocessing& steps) {
  return [steps](const Tensor& image) { return preprocess(image.expand({3, -1, -1}).permute({1, 2, 0}), steps)[0]; };
}

ImagePreprocessing without_resizing(ImagePreprocessing steps) {
  steps.fit = Fit::none;
  return steps;
}

}  // namespace

TrainData open_train_data(const fs::path& folder, std::uint64_t seed) {
  std::error_code ignored;
  check(fs::is_directory(folder, ignored), "{}: there is no such folder{}", folder.string(),
        folder == kFashionMnist ? "; install Debian's dataset-fashion-mnist, or give --data" : "");
  return data::is_mnist_folder(folder) ? open_idx(folder) : open_class_folders(folder, seed);
}

data::Transform evaluation_transform(const TrainData& data, const ImagePreprocessing& steps) {
  const bool fits_already = data.native_size == Size2(steps.resize) && steps.crop == steps.resize;
  return data::compose({to_input(fits_already ? without_resizing(steps) : steps)});
}

data::Transform training_transform(const TrainData& data, const ImagePreprocessing& steps, bool flips) {
  const data::ImageTransform flip = data::random_horizontal_flip(flips ? 0.5 : 0);
  if (!data.native) {
    const InterpolateMode mode =
        steps.interpolation == Interpolation::bicubic ? InterpolateMode::bicubic : InterpolateMode::bilinear;
    return data::compose({data::random_resized_crop(steps.crop, {.scale = {0.5, 1}, .mode = mode}), flip,
                          to_input(without_resizing(steps))});
  }
  // Such images are centred and tightly cropped, so they only shift a little.
  return [augment = data::compose({data::random_crop(data.native_size, data.native_size.w / 28), flip}),
          finish = evaluation_transform(data, steps)](const TensorTree& sample) { return finish(augment(sample)); };
}

}  // namespace wick::cli
