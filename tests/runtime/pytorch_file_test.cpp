#include <wick/load_model.h>
#include <wick/nn.h>
#include <wick/pytorch_file.h>

#include <random>

#include "../support/testing.h"

namespace wick::test {
namespace {

using namespace std::string_literals;
using pickle::Kind;
using pickle::Value;

std::filesystem::path saved(const std::string& name) { return data_file("pytorch/" + name); }

void check_tensors(const Value& dict) {
  const NamedTensors state = state_dict_of(dict);
  CHECK(values(state.at("transposed")[1]) == Values{1, 5, 9});
  CHECK(values(state.at("window")) == Values{5, 7, 9, 11});
  CHECK(values(state.at("expanded")) == Values{8, 9, 8, 9});
  CHECK(values(state.at("parameter")) == Values{1.5, -2});
  CHECK((state.at("parameter").requires_grad() && !state.at("base").requires_grad()));
  CHECK(values(state.at("tagged")) == Values{1, 1});
  CHECK((state.at("scalar").dim() == 0 && state.at("scalar").item<int>() == 7));
  CHECK(state.at("empty").shape() == Shape{0, 3});
  CHECK(values(state.at("bool")) == Values{0, 1, 1});
  for (const auto& [name, dtype] : {std::pair("uint8", DType::u8),
                                    {"int8", DType::i8},
                                    {"int32", DType::i32},
                                    {"int64", DType::i64},
                                    {"float16", DType::f16},
                                    {"bfloat16", DType::bf16},
                                    {"float64", DType::f64}}) {
    const bool is_right = state.at(name).dtype() == dtype && values(state.at(name)) == Values{0, 1, 2};
    CHECK(is_right);
  }
  state.at("base")[1][1].fill_(-1);
  CHECK(state.at("window")[0][0].item<int>() == -1);
}

void check_extras(const Value& extras) {
  Values numbers;
  for (const Value& number : extras["numbers"].items()) numbers.push_back(number.number());
  CHECK(numbers == Values{0, 255, 65535, -1, -0x1p40, 2.5, 1, 0.1, -1.5, -300});
  CHECK(extras["huge"].kind() == Kind::long_integer);
  CHECK(extras["text"].text() == "caf\xc3\xa9");
  CHECK(extras["set"].items().at(0).integer() == 3);
  CHECK(extras["path"].type_name() == "pathlib.PurePosixPath");
  CHECK(extras["args"]["lr"].number() == 0.25);
  CHECK(extras["itself"].identity() == extras.identity());
  CHECK(extras["absent"].is_none());
  CHECK(extras["command"].type_name() == "posix.system");
  CHECK(extras["command"].arguments().items().at(0).text() == "touch executed");
  CHECK(!std::filesystem::exists("executed"));
}

/// A file in the older format with this pickle and no storages.
std::string legacy_file(const std::string& pickle) {
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.N.N." + pickle + ".].";
}

TEST_CASE("PyTorch checkpoints: each format and protocol gives the same inert values, also once written again") {
  const TemporaryFolder folder;
  for (const std::string name :
       {"zip2", "zip3", "zip4", "zip5", "legacy2", "legacy3", "legacy4", "legacy5", "repacked"}) {
    INFO(name);
    save_pytorch(folder / "again.pt", load_pytorch(saved(name + ".pt")));
    for (const Value& checkpoint : {load_pytorch(saved(name + ".pt")), load_pytorch(folder / "again.pt")}) {
      check_tensors(checkpoint["state_dict"]);
      check_extras(checkpoint["extras"]);
    }
  }
}

TEST_CASE("PyTorch checkpoints: weights are found under keys, prefixes and modules") {
  for (const char* name : {"nested.pt", "tuple.pt", "module.pt", "legacy module.pt"}) {
    const NamedTensors state = load_weights(saved(name));
    REQUIRE(state.size() == 1);
    CHECK(values(state.at("0.weight")) == Values{1, 2});
  }
  CHECK_FAILS("it has some under: 'model', 'nets/ema'", load_weights(saved("several.pt")));
  CHECK_FAILS("it has some under: 'model', 'ema'", load_weights(saved("averaged.pt")));
  CHECK_FAILS("it has some under: 'best_loss_model', 'last'", load_weights(saved("two names.pt")));
  CHECK(values(load_weights(saved("several.pt"), "nets/ema").at("0.weight")) == Values{2, 4});
  CHECK_FAILS("no weights under 'ema', but under", load_weights(saved("several.pt"), "ema"));
  CHECK_FAILS("torch.nn.modules.container.Sequential, whose code it lacks", load_model(saved("module.pt")));

  nn::Sequential model{nn::Linear(3, 1)};
  NamedTensors state = load_weights(saved("nested.pt"));
  state.set("extra", ones({1}));
  const auto [missing, unexpected, mismatched] = model.load_state_dict(state, false);
  const bool is_reported = missing == std::vector{"0.bias"s} && unexpected == std::vector{"extra"s} &&
                           mismatched == std::vector{"0.weight"s};
  CHECK(is_reported);
  CHECK_FAILS("1 missing ('0.bias'), 1 unexpected ('extra'), 1 of another shape", model.load_state_dict(state));
  CHECK_FAILS("the tensors do not fit", nn::Linear(2, 1).load_state_dict(state, false));
}

TEST_CASE("PyTorch checkpoints: a state dict is written with its ties, and without the rest of a view's memory") {
  const TemporaryFolder folder;
  const Tensor large = arange(100'000, DType::f32);
  const Tensor tied = tensor({{1.0, 2.0}, {3.0, 4.0}}).to(DType::bf16);
  save_pytorch(folder / "state.pt",
               {{"part", large.slice(0, 5, 7)}, {"a", tied}, {"b", tied}, {"t", tied.t()}, {"none", empty({0})}});
  CHECK(std::filesystem::file_size(folder / "state.pt") < 3000);
  const NamedTensors state = load_weights(folder / "state.pt");
  CHECK(read_file(folder / "state.pt").find("\0\0\xa0\x40\0\0\xc0\x40"s) % 64 == 0);
  CHECK(values(state.at("part")) == Values{5, 6});
  CHECK(values(state.at("t")) == Values{1, 3, 2, 4});
  CHECK(state.at("a").storage() == state.at("b").storage());
}

TEST_CASE("PyTorch checkpoints: several threads read a large one, and notice damage in any tensor") {
  const TemporaryFolder folder;
  NamedTensors state;
  for (int i = 0; i < 12; ++i) state.set(std::to_string(i), arange(100'000, DType::f32) + i);
  save_pytorch(folder / "state.pt", state);
  const Threads threads(4);
  const NamedTensors loaded = load_weights(folder / "state.pt");
  for (const auto& [key, tensor] : state) CHECK(equal(loaded.at(key), tensor));
  const std::string whole = read_file(folder / "state.pt");
  for (std::size_t i = 0; i < state.size(); ++i) {
    std::string damaged = whole;
    damaged[200'000 + i * 400'000] ^= 1;
    CHECK_FAILS("damaged", parse_pytorch(damaged, "state.pt"));
  }
}

TEST_CASE("PyTorch checkpoints: what users have instead of one is named") {
  const TemporaryFolder folder;
  const auto open = [&](const std::string& contents) { load_model(folder.write("best.pt", contents)); };
  CHECK_FAILS("a Git LFS pointer", open("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"));
  CHECK_FAILS("a web page", open("\n<!DOCTYPE html><html>Not found</html>"));
  CHECK_FAILS("it is empty", open(""));
  CHECK_FAILS("a Python pickle", open("\x80\x04\x95\x02\0\0\0\0\0\0\0}."s));
  CHECK_FAILS("a TorchScript archive", load_model(saved("torchscript.pt")));
  CHECK_FAILS("such as 'weights/best.pt', not a checkpoint", load_model(saved("download.zip")));
  std::string flipped = read_file(saved("zip2.pt"));
  flipped[flipped.find("executed")] ^= 1;
  CHECK_FAILS("damaged", open(flipped));

  const Value refused = load_pytorch(saved("refused.pt"));
  for (const auto& [name, cause] :
       {std::pair("sparse", "to_dense"), {"int16", "ShortStorage"}, {"float8", "float8_e4m3fn"}, {"meta", "no data"}}) {
    const std::string message = error_of([tensor = refused[name]] { tensor.tensor(); });
    const Containing wanted{cause};
    CHECK(message == wanted);
  }
}

TEST_CASE("PyTorch checkpoints: half a download is called that, and damage anywhere is an error or harmless") {
  std::mt19937 chance(0);
  for (const char* name : {"zip4.pt", "legacy2.pt"}) {
    const std::string whole = read_file(saved(name));
    for (std::size_t size = 20; size < whole.size(); size += 7)
      CHECK_FAILS("truncated", parse_pytorch(whole.substr(0, size), name));
    int refused = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string damaged = whole;
      damaged[chance() % damaged.size()] = static_cast<char>(chance());
      const auto read_all = [&] {
        const Value checkpoint = parse_pytorch(damaged, name);
        for (const auto& [key, tensor] : state_dict_of(find_weights(checkpoint))) values(tensor);
      };
      if (error_of(read_all) != "no error") ++refused;
    }
    CHECK(refused > 100);
  }
}

TEST_CASE("PyTorch checkpoints: a pickle cannot reach past its storage, or exhaust the stack or memory") {
  std::string contents = read_file(saved("legacy module.pt"));
  const std::string sizes = "K\x01K\x02\x86";
  contents.replace(contents.find(sizes), sizes.size(), "K\x01K\x03\x86");
  CHECK_FAILS("does not fit its storage of 2 elements", state_dict_of(parse_pytorch(contents, "file")));

  const TemporaryFolder folder;
  const Value deep = parse_pytorch(legacy_file("N" + std::string(200'000, '\x85')), "file");
  CHECK_FAILS("nested more than", save_pytorch(folder / "deep.pt", deep));
  CHECK(folder.files().empty());
  CHECK_FAILS("more than the limit", parse_pytorch(legacy_file(std::string(5'000'000, 'N')), "file"));
  CHECK_FAILS("out of order", parse_pytorch(legacy_file("Nr\xff\xff\xff\x7f"), "file"));
  CHECK_FAILS("truncated", parse_pytorch(legacy_file("\x8e\xff\xff\xff\xff\xff\xff\xff\x7f"), "file"));
}

}  // namespace
}  // namespace wick::test
