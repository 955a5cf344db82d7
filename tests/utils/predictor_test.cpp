#include <wick/wick.h>

#include <cmath>
#include <thread>

#include "../support/yolo.h"

namespace wick::test {
namespace {

const Tensor& photo() { return yolo_expected().at("photo"); }

Values numbers_in(const std::vector<Prediction>& results) {
  Values numbers;
  for (const Prediction& result : results) {
    const Box box = result.box.value_or(Box{});
    numbers.insert(numbers.end(),
                   {static_cast<double>(result.class_index), result.score, box.x1, box.y1, box.x2, box.y2});
  }
  return numbers;
}

/// Says that the middle of its input holds one object, whatever it sees.
struct FixedDetector : nn::ModuleBase<FixedDetector> {
  static Tensor forward(const Tensor& x) {
    const auto height = static_cast<double>(x.size(2));
    return tensor({static_cast<double>(x.size(3)) / 2, height / 2, 8.0, 4.0, 0.9})
        .view({1, 5, 1})
        .expand({x.size(0), 5, 1});
  }
};

TEST_CASE("letterboxing gives OpenCV's pixels, and suppression torchvision's and Ultralytics' boxes") {
  check_vision_ops(Device::cpu());
  // 10.5 pixels round to 10 and 11.5 to 12; an odd margin has its smaller half first.
  CHECK(Letterbox::fit({21, 64}, 32).resized == Size2(10, 32));
  CHECK(Letterbox::fit({23, 64}, 32).resized == Size2(12, 32));
  CHECK(Letterbox::fit({22, 64}, 32).corner == Size2(10, 0));
  CHECK(Letterbox::fit({1, 9000}, 640, 32).input == Size2(32, 640));
}

TEST_CASE("a predictor gives Ultralytics' final results for each task") {
  for (const std::string name : kDetectors) {
    INFO(name);
    check_results(name, Predictor(load_model(yolo_file(name)), kFixtureOptions)(Frame(photo(), PixelFormat::rgb)));
  }
  for (const std::string name : {"classify", "squashing"}) {
    const std::vector<Prediction> classes = Predictor(load_model(yolo_file(name)))(Frame(photo(), PixelFormat::rgb));
    REQUIRE(classes.size() == 3);
    for (const Prediction& result : classes)
      CHECK(result.score ==
            doctest::Approx(yolo_expected().at(name + "/scores")[result.class_index].item<double>()).epsilon(1e-4));
  }
}

TEST_CASE("a frame's results do not depend on its format, its pitch or the frames beside it") {
  const std::int64_t height = photo().size(0);
  const std::int64_t width = photo().size(1);
  const Tensor padded = zeros({height, width * 4 + 13}, DType::u8);
  padded.slice(1, 0, width * 4).unflatten(1, {width, 4}).slice(2, 0, 3).copy_(flip(photo(), 2));
  const Tensor grey = photo().slice(2, 0, 1);
  const std::vector<Frame> frames{
      {photo(), PixelFormat::rgb},
      {photo().transpose(0, 1), PixelFormat::rgb},
      {padded.data<std::uint8_t>().data(), width, height, PixelFormat::bgra, padded.size(1)},
      {flip(photo(), 2), PixelFormat::bgr},
      {grey, PixelFormat::grey},
      {repeat(grey, {1, 1, 3}), PixelFormat::rgb}};
  for (const char* name : {"pose", "classify"}) {
    const auto model = load_model(yolo_file(name));
    const auto together = Predictor(model, {.batch = 3})(frames);
    const auto check_same = [&](std::size_t position, std::size_t alone) {
      const Tensor expected = tensor(numbers_in(Predictor(model, {.compile = false})(frames[alone]))).view({-1, 6});
      const Tensor actual = tensor(numbers_in(together[position])).view({-1, 6});
      REQUIRE(actual.shape() == expected.shape());
      // Rounding may swap results whose scores nearly tie.
      const Tensor nearest = argmin(sum(abs(expected.unsqueeze(1) - actual), 2), 1);
      CHECK(relative_error(index_select(actual, 0, nearest), expected) < 1e-5);
    };
    for (const std::size_t position : {0, 2, 3}) check_same(position, 0);
    check_same(1, 1);
    check_same(4, 5);
  }
}

TEST_CASE("threads share one predictor") {
  const Predictor predictor(load_model(yolo_file("segment")), kFixtureOptions);
  const std::vector<Frame> frames{{photo(), PixelFormat::rgb},
                                  {photo().transpose(0, 1), PixelFormat::rgb},
                                  {photo().slice(0, 0, 30), PixelFormat::bgr}};
  std::array<Values, 6> found;
  {
    std::vector<std::jthread> threads;
    for (std::size_t i = 0; i < found.size(); ++i) {
      threads.emplace_back([&, i] {
        for (int round = 0; round < 10; ++round) found[i] = numbers_in(predictor(frames[i % frames.size()]));
      });
    }
  }
  for (std::size_t i = 0; i < found.size(); ++i) CHECK(found[i] == numbers_in(predictor(frames[i % frames.size()])));
}

TEST_CASE("a user's detector has its boxes mapped back by the margins that were really added") {
  const auto model = std::make_shared<FixedDetector>();
  model->eval().attributes[kDetectorAttribute] = DetectorSpec{.classes = 1, .stride = 8};
  const Frame frame(zeros({22, 64, 3}, DType::u8), PixelFormat::rgb);
  // Halved to 11 rows, with 2 above them in 16, or 10 above them in 32.
  for (const bool rect : {true, false}) {
    const Values found = numbers_in(Predictor(model, {.imgsz = 30, .rect = rect})(frame));
    CHECK(relative_error(tensor(found), tensor({0.0, 0.9, 24.0, 8.0, 40.0, 16.0})) < 1e-6);
  }
  CHECK(Predictor(model, {.conf = 0.95})(frame).empty());
}

TEST_CASE("a predictor's options filter its results") {
  const Frame frame(photo(), PixelFormat::rgb);
  for (const char* name : {"pose", "pose26"}) {
    const auto model = load_model(yolo_file(name));
    const std::vector<Prediction> all = Predictor(model, {.conf = 0.05})(frame);
    std::vector<Prediction> wanted;
    std::copy_if(all.begin(), all.end(), std::back_inserter(wanted),
                 [&](const Prediction& result) { return result.class_index == all[0].class_index; });
    REQUIRE(wanted.size() < all.size());
    CHECK(numbers_in(Predictor(model, {.conf = 0.05, .classes = {all[0].class_index}})(frame)) == numbers_in(wanted));
    CHECK(numbers_in(Predictor(model, {.conf = 0.05, .max_det = 1})(frame)) == numbers_in({all[0]}));
    const auto count = [&](bool agnostic) {
      return Predictor(model, {.conf = 0.05, .iou = 0.2, .agnostic_nms = agnostic})(frame).size();
    };
    CHECK(count(true) < count(false));
  }
}

TEST_CASE("a predictor refuses what it cannot use") {
  const auto model = load_model(yolo_file("obb"));
  const std::array<std::uint8_t, 12> bytes{};
  CHECK_FAILS("the pitch cannot be 5", Frame(bytes.data(), 2, 2, PixelFormat::rgb, 5));
  CHECK_FAILS("the pointer is null", Frame(nullptr, 2, 2, PixelFormat::rgb));
  CHECK_FAILS("width and height", Frame(bytes.data(), 0, 2, PixelFormat::rgb));
  CHECK_FAILS("needs a u8 tensor of [H, W, 4]", Frame(photo(), PixelFormat::bgra));
  CHECK_FAILS("from 0 to 1, not 25", Predictor(model, {.conf = 25}));
  CHECK_FAILS("no class 3 among", Predictor(model, {.classes = {3}}));
  CHECK_FAILS("imgsz must be", Predictor(model, {.imgsz = 100'000}));
  model->parameters()[0].detach().fill_(NAN);
  CHECK_FAILS("not finite", Predictor{model}(Frame(photo(), PixelFormat::rgb)));
  model->train();
  CHECK_FAILS("call eval()", Predictor{model});
}

}  // namespace
}  // namespace wick::test
