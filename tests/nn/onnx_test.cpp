#include "../support/onnx.h"

#include <cmath>
#include <set>

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using Integers = std::vector<std::int64_t>;

/// From "x" to "y".
onnx::Model graph_of(std::vector<onnx::Node> nodes, NamedTensors initializers = {}, std::int64_t opset = 18) {
  return {.opset = opset,
          .inputs = {{"x"}},
          .outputs = {"y"},
          .nodes = std::move(nodes),
          .initializers = std::move(initializers)};
}

TEST_CASE("each ONNX operator gives ONNX Runtime's results, and none lacks a case") {
  check_onnx_operators(Device::cpu());
  std::set<std::string> covered;
  for (const onnx::Node& node : onnx::parse(read_file(onnx_file("opset24"))).nodes) covered.insert(node.type);
  CHECK(nn::OnnxModel::operators() == std::vector(covered.begin(), covered.end()));
}

TEST_CASE("networks from both of PyTorch's exporters give its results and gradients at any size") {
  check_onnx_networks(Device::cpu());
}

TEST_CASE("the ONNX project's own cases pass" * doctest::skip(std::getenv("WICK_ONNX_CASES") == nullptr)) {
  const Warnings of_running_uncompiled;
  const InferenceMode inference;
  int count = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(std::getenv("WICK_ONNX_CASES"))) {
    if (!entry.is_directory()) continue;
    INFO(entry.path().filename().string());
    const auto stored = [&](const std::string& role, std::size_t index) {
      return onnx::parse_tensor(read_file(entry.path() / "test_data_set_0" / (role + std::to_string(index) + ".pb")));
    };
    const std::shared_ptr<nn::Module> model = load_model(entry.path() / "model.onnx");
    std::vector<Tensor> inputs(model->input_specs.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = stored("input_", i);
    for (const TensorTree& outputs : {(*model)(inputs), nn::Compiled(model)(inputs)}) {
      std::size_t index = 0;
      for (const Tensor& actual : outputs.leaves()) {
        const Tensor expected = stored("output_", index++);
        CHECK(actual.dtype() == expected.dtype());
        REQUIRE(actual.shape() == expected.shape());
        // The tolerance of the ONNX project's runner, which some cases need since they list four digits.
        const Tensor wide = expected.to(DType::f64);
        CHECK(all(isclose(actual.to(DType::f64), wide, 1e-3, 1e-7) | (isnan(wide) & (actual != actual))).item<bool>());
      }
    }
    ++count;
  }
  CHECK(count > 0);
}

TEST_CASE("what exporters take apart is one step again, and shape arithmetic none") {
  const InferenceMode inference;
  for (const std::string exporter : {"older", "newer"}) {
    nn::Compiled compiled(load_model(onnx_file(exporter)));
    std::string steps;
    for (const PlanStep& step : compiled.plan_for(onnx_inputs(compiled, "network1"))->steps()) steps += step.ops + " ";
    for (const char* whole : {"conv2d+silu", "layer_norm", "attention", "linear+gelu", "gelu_tanh"})
      CHECK(steps == Containing{whole});
    for (const char* part : {"sigmoid", "erf", "sqrt", "softmax", "bmm", "where"})
      CHECK(steps.find(part) == std::string::npos);
  }
}

TEST_CASE("a group that only resembles one op keeps its meaning") {
  const Tensor x = randn({2, 3, 3});
  const auto run = [&](const std::vector<onnx::Node>& nodes) {
    return nn::OnnxModel(graph_of(nodes, {{"two", full({}, 2.0)}, {"c1", tensor({1.0, 2.0, 3.0})}}))(x);
  };
  CHECK(allclose(run({{"Neg", {"x"}, {"n"}}, {"Sigmoid", {"n"}, {"s"}}, {"Mul", {"x", "s"}, {"y"}}}), x * sigmoid(-x)));
  const onnx::Node product{"MatMul", {"x", "x"}, {"p"}};
  const onnx::Node mixing{"MatMul", {"w", "x"}, {"y"}};
  CHECK(
      allclose(run({product, {"Softmax", {"p"}, {"w"}, {{"axis", 1}}}, mixing}), matmul(softmax(matmul(x, x), 1), x)));
  CHECK(allclose(run({product, {"Mul", {"p", "c1"}, {"s"}}, {"Softmax", {"s"}, {"w"}}, mixing}),
                 matmul(softmax(matmul(x, x) * tensor({1.0, 2.0, 3.0}), 2), x)));
}

TEST_CASE("an imported model counts FLOPs, autocasts, converts and fine-tunes like any other") {
  const std::shared_ptr<nn::Module> model = load_model(onnx_file("older"));
  const TensorTree inputs = onnx_inputs(*model, "network0");
  // For 2 x 24 tokens: the stem, two linear layers, and attention's products.
  CHECK(get_flops(*model, inputs) * 1e9 == doctest::Approx(2 * 48 * (27 * 8 + 8 * 24 + 8 * 8 + 2 * 24 * 8)));
  CHECK(get_num_params(*model) == 28 * 8 + 2 * 8 + 9 * 24 + 9 * 8 + 8);
  const auto error_of_mean = [&](nn::Module& own) {
    return relative_error(own(inputs).at("mean").tensor(), onnx_expected("network0/mean"));
  };
  CHECK(error_of_mean(model->clone()->to(DType::f64)) < 1e-6);
  CHECK(error_of_mean(model->clone()->to(DType::f16)) < 5e-3);
  {
    const Autocast mixed(Device::cpu(), DType::f16);
    CHECK((error_of_mean(*model) > 1e-6 && error_of_mean(*model) < 5e-3));
  }
  optim::Adam optimizer(model->train().parameters(), {.lr = 0.03});
  Values losses;
  while (losses.size() < 30) {
    const Tensor loss = mean(square((*model)(inputs).at("mean").tensor() - 1));
    optimizer.zero_grad();
    loss.backward();
    optimizer.step();
    losses.push_back(loss.item<double>());
  }
  CHECK(losses.back() < losses.front() / 10);
}

TEST_CASE("weights are parameters, and what an exporter has computed ahead is not") {
  const nn::OnnxModel model(graph_of({{"MatMul", {"x", "onnx::MatMul_7"}, {"a"}},
                                      {"Add", {"a", "/head/Constant_output_0"}, {"b"}},
                                      {"Mul", {"b", "layer.scale"}, {"c"}},
                                      {"Resize", {"c", "", "up.scales"}, {"y"}}},
                                     {{"onnx::MatMul_7", eye(2)},
                                      {"/head/Constant_output_0", ones({2})},
                                      {"layer.scale", ones({2})},
                                      {"up.scales", ones({2})}}));
  const NamedTensors state = model.state_dict();
  CHECK((state.size() == 2 && state.contains("onnx::MatMul_7") && state.contains("layer.scale")));
}

TEST_CASE("all that a model has and Wick lacks is listed at once") {
  onnx::Model model = graph_of({{"LSTM", {"x"}, {"a"}},
                                {"com.microsoft.Gelu", {"a"}, {"b"}},
                                {"Relu", {"b"}, {"c"}, {{"slope", 0.1}}},
                                {"Pad", {"c", "c"}, {"d"}, {{"mode", "mirror"}}},
                                {"Cast", {"d"}, {"e"}, {{"to", 8}}},
                                {"Add", {"e", ""}, {"y"}}});
  CHECK_FAILS(
      "Wick cannot run these: Add with these 2 inputs; Cast to string; LSTM; Pad with mode=mirror; Relu with the "
      "attribute slope; com.microsoft.Gelu",
      nn::OnnxModel{model});
  CHECK_FAILS("Squeeze with the attribute axes",
              nn::OnnxModel{graph_of({{"Squeeze", {"x"}, {"y"}, {{"axes", Integers{0}}}}})});
  CHECK_FAILS("Resize of opset 10; export it with opset 11",
              nn::OnnxModel{graph_of({{"Resize", {"x", "x"}, {"y"}}}, {}, 10)});
  CHECK_FAILS("it has opset 99", nn::OnnxModel{graph_of({}, {}, 99)});
  CHECK_FAILS("'z' is used before", nn::OnnxModel{graph_of({{"Neg", {"z"}, {"y"}}})});
  CHECK_FAILS("'x' is made twice", nn::OnnxModel{graph_of({{"Neg", {"x"}, {"x"}}})});
  CHECK_FAILS("'y' is used before", nn::OnnxModel{graph_of({{"Neg", {"y"}, {"z"}}, {"Neg", {"z"}, {"y"}}})});
}

TEST_CASE("nodes run in the order of their needs, whatever the file's") {
  nn::OnnxModel model(graph_of(
      {{"Sub", {"twice", "square"}, {"y"}}, {"Mul", {"twice", "twice"}, {"square"}}, {"Add", {"x", "x"}, {"twice"}}}));
  CHECK(model(full({1}, 3.0)).item<float>() == -30);
}

TEST_CASE("wrong inputs are named, and so is the node that fails") {
  const std::shared_ptr<nn::Module> model = load_model(onnx_file("newer"));
  CHECK_FAILS("takes 2 input(s), not 1", (*model)(ones({1, 3, 8, 8})));
  CHECK_FAILS("'images' has shape [1, 4, 8, 8], but the model was exported for [-1, 3, -1, -1]",
              (*model)(ones({1, 4, 8, 8}), ones({1, 8})));
  CHECK_FAILS("'images' holds u8", (*model)(ones({1, 3, 8, 8}, DType::u8), ones({1, 8})));
  nn::OnnxModel gathering(graph_of({{"Gather", {"x", "i"}, {"y"}, {}, "lookup"}}, {{"i", tensor({0, 5})}}));
  CHECK_FAILS("node 'lookup': index_select: index 5 is out of range", gathering(ones({3})));
}

TEST_CASE("a result that is a constant of the graph is the caller's own") {
  nn::OnnxModel model(graph_of({{"Identity", {"c1"}, {"y"}}}, {{"c1", ones({2})}}));
  model(ones({1})).zero_();
  CHECK(values(model(ones({1}))) == Values{1, 1});
}

TEST_CASE("grid_sample reads the same in one pass as tap by tap, which gradients need") {
  manual_seed(0);
  const Tensor x = randn({3, 19, 6, 5});
  const Tensor grid = rand({3, 17, 11, 2}) * 3 - 1.5;
  grid[0][0].slice(0, 0, 4).copy_(tensor({{-1.0, 1.0}, {1e30, 0.0}, {0.0, -1e30}, {std::nan(""), 0.0}}));
  for (const bool aligns : {false, true}) {
    const Tensor expected = grid_sample(x.detach().requires_grad_(), grid, {.align_corners = aligns});
    for_each_isa([&] { CHECK(relative_error(grid_sample(x, grid, {.align_corners = aligns}), expected) < 1e-6); });
  }
}

TEST_CASE("grid_sample's gradients are its finite differences") {
  manual_seed(0);
  const Tensor x = randn({1, 2, 4, 5}, DType::f64).requires_grad_();
  const Tensor grid = (rand({1, 3, 3, 2}, DType::f64) * 2.6 - 1.3).requires_grad_();
  const Tensor x_step = randn(x.shape(), DType::f64) * 1e-7;
  const Tensor grid_step = randn(grid.shape(), DType::f64) * 1e-7;
  for (const InterpolateMode mode : {InterpolateMode::linear, InterpolateMode::bicubic}) {
    for (const GridPadding padding : {GridPadding::zeros, GridPadding::border, GridPadding::reflection}) {
      const auto loss = [&](int steps) {
        return sum(square(grid_sample(x + x_step * steps, grid + grid_step * steps, {mode, padding})));
      };
      const std::vector<Tensor> slopes = autograd::grad({loss(0)}, {x, grid});
      CHECK(relative_error(sum(slopes[0] * x_step) + sum(slopes[1] * grid_step), (loss(1) - loss(-1)) / 2) < 1e-6);
    }
  }
}

}  // namespace
}  // namespace wick::test
