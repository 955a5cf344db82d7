#include <wick/wick_c.h>

#include "../support/models.h"
#include "../support/onnx.h"
#include "../support/program.h"
#include "../support/yolo.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE_FIXTURE(TemporaryFolder, "external data are found beside the model, and nowhere else") {
  const std::string model = read_file(onnx_file("newer"));
  const std::string data = read_file(data_file("onnx/newer.onnx.data"));
  const fs::path file = write("a/model.onnx", model);
  CHECK_FAILS("its data file 'newer.onnx.data' is missing", load_model(file));
  CHECK_FAILS("must be opened from its folder", load_model_from_memory(std::as_bytes(std::span(model))));
  write("a/newer.onnx.data", data.substr(0, data.size() - 1));
  CHECK_FAILS("truncated: it needs", load_model(file));

  // Names of the same length keep the message whole.
  write("r.onnx.data2", data);
  for (const char* name : {"../r.onnx.data2", "/tmp/.onnx.data"})
    CHECK_FAILS("lies outside the model's folder",
                load_model(write("a/other.onnx", replaced(model, "newer.onnx.data", name))));
  fs::remove(path() / "a/newer.onnx.data");
  fs::create_symlink(path() / "r.onnx.data2", path() / "a/newer.onnx.data");
  CHECK_FAILS("lies outside the model's folder", load_model(file));

  // As in the hub's cache.
  fs::rename(file, path() / "blob");
  fs::create_symlink(path() / "blob", file);
  const std::shared_ptr<nn::Module> loaded = load_model(file);
  write("r.onnx.data2", std::string(data.size(), 0));
  CHECK(relative_error((*loaded)(onnx_inputs(*loaded, "network0"))[1].tensor(), onnx_expected("network0/mean")) < 1e-5);
}

TEST_CASE_FIXTURE(TemporaryFolder, "a damaged, mistaken or oversized ONNX file gets a message that says so") {
  const std::string whole = read_file(onnx_file("older"));
  for (std::size_t length = 20; length < whole.size(); length += 397)
    CHECK_FAILS("truncated", load_model(write("cut.onnx", whole.substr(0, length))));
  CHECK_FAILS("Git LFS pointer",
              load_model(write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n")));
  CHECK(load_model(write("model.bin", whole))->type_name() == "OnnxModel");
  CHECK_FAILS("more than the limit of 500000 parts",
              onnx::parse(onnx::serialize({.opset = 18, .outputs = std::vector<std::string>(500'001, "y")})));
  // A tensor that claims four terabytes.
  const Tensor huge = empty({1 << 20, 1 << 20}, Device::meta());
  CHECK_FAILS("tensor 'w': damaged", onnx::parse(onnx::serialize({.opset = 18, .initializers = {{"w", huge}}})));
}

TEST_CASE("Ultralytics' exports give the results of its checkpoints") {
  // A static export takes only its own square, and one frame at a time.
  const Frame wide(yolo_expected().at("photo").slice(0, 0, 32), PixelFormat::rgb);
  for (const std::string name : {"segment", "obb26", "classify"}) {
    const auto actual = Predictor(load_model(onnx_file(name)), {.batch = 4})(std::vector{wide, wide})[1];
    const auto expected = Predictor(load_model(yolo_file(name)), {.rect = name == "segment"})(wide);
    REQUIRE((actual.size() == expected.size() && !actual.empty()));
    CHECK(actual[0].label == expected[0].label);
    CHECK(actual[0].score == doctest::Approx(expected[0].score).epsilon(1e-4));
    CHECK(actual[0].box.value_or(Box{}).x2 == doctest::Approx(expected[0].box.value_or(Box{}).x2).epsilon(1e-4));
    CHECK(actual[0].mask.has_value() == (name == "segment"));
  }
  CHECK_FAILS("exported for 64 by 64 pixels alone", Predictor(load_model(onnx_file("obb26")), {.imgsz = 96}));
}

TEST_CASE("an RT-DETR's boxes are shares of the stretched frame, and its names are as Python wrote them") {
  const std::string bytes = onnx::serialize(
      {.opset = 18,
       .inputs = {{"images", DType::f32, Shape{1, 3, 32, 32}}},
       .outputs = {"rows"},
       .nodes = {{"TopK", {"c1", "c2"}, {"rows", "order"}, {{"axis", 1}}}},
       .initializers = {{"c1", tensor({0.5, 0.25, 0.2, 0.5, 0.9, 1.0}).view({1, 1, 6})}, {"c2", tensor({1})}},
       .metadata = {
           {"task", "detect"}, {"head", "RTDETRDecoder"}, {"names", R"({0: 'a: (b)', 1: 'it\'s "True"\\\xe9'})"}}});
  const Predictor predict(load_model_from_memory(std::as_bytes(std::span(bytes))));
  const Prediction found = predict(Frame(zeros({40, 100, 3}, DType::u8), PixelFormat::rgb)).at(0);
  CHECK(found.label == "it's \"True\"\\\xc3\xa9");
  CHECK(relative_error(tensor({found.box->x1, found.box->y1, found.box->x2, found.box->y2}), tensor({40, 0, 60, 20})) <
        1e-6);
}

TEST_CASE("the C API names an ONNX file's outputs, even if their shapes depend on values") {
  WickModel* model = nullptr;
  REQUIRE(wick_model_load(onnx_file("opset11").c_str(), nullptr, &model) == WICK_OK);
  const char* name = nullptr;
  CHECK(wick_model_output(model, 0, &name, nullptr) == WICK_OK);
  CHECK(std::string(name) == "Abs0.0");
  wick_model_free(model);
}

TEST_CASE_FIXTURE(TemporaryFolder, "the program runs, times, converts and predicts with ONNX files") {
  save_safetensors(path() / "in",
                   {{"shift", onnx_expected("network1/shift")}, {"images", onnx_expected("network1/images")}});
  REQUIRE(run_wick({"convert", onnx_file("newer"), path() / "saved.safetensors"}).status == 0);
  for (const fs::path& model : {onnx_file("older"), path() / "saved.safetensors"}) {
    const Outcome outcome = run_wick({"run", model, "--input", path() / "in", "--output", path() / "out"});
    REQUIRE((outcome.status == 0 && outcome.err.empty()));
    CHECK(relative_error(load_safetensors(path() / "out").tensors.at("maps"), onnx_expected("network1/maps")) < 1e-5);
    CHECK(run_wick({"bench", model, "--shape", "3,3,8,8", "--runs", "1", "--json"}).json()["compiled"] == true);
    CHECK(run_wick({"profile", model, "--shape", "1,3,8,8"}).out == Containing{"attention"});
  }
  CHECK(run_wick({"predict", onnx_file("segment"), data_file("yolo/photo.png")}).out == Containing{"dog, \"hound\""});
}

}  // namespace
}  // namespace wick::test
