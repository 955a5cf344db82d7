#include <wick/file.h>
#include <wick/safetensors.h>

#include "../support/testing.h"

namespace wick::test {
namespace {

std::string with_length(const std::string& header, const std::string& data = {}) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

TEST_CASE("safetensors: reads what Python's writer wrote") {
  const SafetensorsFile file = load_safetensors(data_file("dtypes.safetensors"));
  CHECK(file.metadata.at("note") == "caf\xc3\xa9 \"quoted\"");
  for (const DType dtype : kDTypes) {
    const Tensor& x = file.tensors.at(to_string(dtype));
    CHECK(x.dtype() == dtype);
    CHECK(x.shape() == Shape{2, 2});
    CHECK(values(x) == (dtype == DType::boolean ? Values{0, 1, 1, 1} : Values{0, 1, 2, 3}));
  }
  CHECK(file.tensors.at("scalar").item<double>() == 2.5);
  CHECK(file.tensors.at("empty").shape() == Shape{0, 3});
}

TEST_CASE("safetensors: writes the format's bytes") {
  const TemporaryFolder folder;
  save_safetensors(folder / "x", {{"a\"b", tensor({1, 2, 3, 4}, DType::u8).view({2, 2}).transpose(0, 1)}});
  CHECK(read_file(folder / "x") ==
        with_length(R"({"a\"b":{"data_offsets":[0,4],"dtype":"U8","shape":[2,2]}}      )", "\1\3\2\4"));
}

TEST_CASE("safetensors: every dtype survives saving, even over the file that it came from") {
  const TemporaryFolder folder;
  const auto path = folder.write("x", read_file(data_file("dtypes.safetensors")));
  const SafetensorsFile before = load_safetensors(path);
  save_safetensors(path, before.tensors, before.metadata);
  const SafetensorsFile after = load_safetensors(path);
  CHECK(after.metadata == before.metadata);
  for (const auto& [name, x] : before.tensors) {
    CHECK(after.tensors.at(name).dtype() == x.dtype());
    CHECK(relative_error(after.tensors.at(name), x) == 0);
  }
  CHECK(folder.files() == std::vector<std::string>{"x"});
}

TEST_CASE("safetensors: unaligned data load, and writes do not reach the file") {
  const TemporaryFolder folder;
  for (const char* padding : {"", " ", "  ", "   "}) {
    const std::string contents =
        with_length(R"({"x":{"dtype":"I32","shape":[1],"data_offsets":[0,4]}})" + std::string(padding), {7, 0, 0, 0});
    const auto path = folder.write("x", contents);
    const Tensor x = load_safetensors(path).tensors.at("x");
    CHECK((x += 1).item<int>() == 8);
    CHECK(read_file(path) == contents);
  }
}

TEST_CASE("safetensors: a file cut off anywhere is refused") {
  const TemporaryFolder folder;
  const std::string whole = read_file(data_file("dtypes.safetensors"));
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CHECK_FAILS("truncated", load_safetensors(folder.write("cut", whole.substr(0, size))));
  }
}

TEST_CASE("safetensors: a wrong or damaged file is named for what it is") {
  const TemporaryFolder folder;
  const auto load = [&](const std::string& contents) { load_safetensors(folder.write("x", contents)); };
  const auto entry = [](const std::string& fields) { return with_length(R"({"x":{)" + fields + "}}", "1234"); };
  CHECK_FAILS("No such file", load_safetensors(folder / "absent"));
  CHECK_FAILS("is a folder", load_safetensors(folder.path()));
  CHECK_FAILS("it is empty", load(""));
  CHECK_FAILS("Git LFS pointer", load("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"));
  CHECK_FAILS("a web page", load("\n<!DOCTYPE html><html>"));
  CHECK_FAILS("PyTorch checkpoint", load("PK\3\4 and the rest of a zip"));
  CHECK_FAILS("not valid UTF-8 JSON", load(with_length("{oops")));
  CHECK_FAILS("nests deeper", load(with_length(R"({"x":)" + std::string(100'000, '['))));
  CHECK_FAILS("no dtype for F8_E4M3", load(entry(R"("dtype":"F8_E4M3","shape":[4],"data_offsets":[0,4])")));
  CHECK_FAILS("do not span", load(entry(R"("dtype":"F32","shape":[2],"data_offsets":[0,4])")));
  CHECK_FAILS("not a whole number", load(entry(R"("dtype":"F32","shape":[-1],"data_offsets":[0,4])")));
  CHECK_FAILS("too many elements", load(entry(R"("dtype":"U8","shape":[4294967296,4294967296],"data_offsets":[0,0])")));
  CHECK_FAILS("starts at byte 2", load(entry(R"("dtype":"U8","shape":[2],"data_offsets":[2,4])")));
  CHECK_FAILS("2 bytes follow", load(entry(R"("dtype":"U8","shape":[2],"data_offsets":[0,2])")));
  CHECK_FAILS("damaged header", load(entry(R"("dtype":"U8")")));
}

TEST_CASE("a write that does not finish leaves the older file and nothing else") {
  const TemporaryFolder folder;
  const auto path = folder.write("x", "older");
  AtomicFile(path).write("newer");
  CHECK_FAILS("no data to save", save_safetensors(path, {{"x", empty({1}, Device::meta())}}));
  CHECK_FAILS("must be UTF-8", save_safetensors(path, {{"\xff", ones({1})}}));
  CHECK_FAILS("cannot write", save_safetensors(folder / "absent/x", {}));
  CHECK(read_file(path) == "older");
  CHECK(folder.files() == std::vector<std::string>{"x"});
}

}  // namespace
}  // namespace wick::test
