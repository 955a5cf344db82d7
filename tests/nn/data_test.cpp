#include <wick/data.h>
#include <wick/idx.h>
#include <wick/image.h>

#include <algorithm>
#include <set>

#include "../support/idx.h"
#include "../support/testing.h"

namespace wick::test {
namespace {

auto numbers(std::int64_t count) {
  return std::make_shared<data::TensorDataset>(std::vector{arange(count).to(DType::f64)});
}

Values epoch_of(data::DataLoader& loader) {
  Values all;
  for (const TensorTree& batch : loader) {
    for (const double value : values(batch[0].tensor())) all.push_back(value);
  }
  return all;
}

data::DataLoader noisy_loader(int workers, std::uint64_t seed = 1) {
  return data::DataLoader(numbers(23), {.batch_size = 4,
                                        .shuffle = true,
                                        .seed = seed,
                                        .workers = workers,
                                        .transform = data::compose({[](const Tensor& x) { return x += rand({}); }})});
}

TEST_CASE("a loader visits each sample once, in an order and with draws that depend on the seed and epoch alone") {
  data::DataLoader plain(numbers(5), {.batch_size = 2, .drop_last = true});
  CHECK(plain.size() == 2);
  CHECK(epoch_of(plain) == Values{0, 1, 2, 3});

  data::DataLoader alone = noisy_loader(0);
  data::DataLoader team = noisy_loader(3);
  data::DataLoader other = noisy_loader(0, 2);
  const std::uint64_t block = default_generator().position().block;
  const Values first = epoch_of(alone);
  const Values second = epoch_of(alone);
  CHECK(default_generator().position().block == block);
  CHECK((first != second && first != epoch_of(other)));
  CHECK(epoch_of(team) == first);
  CHECK(epoch_of(team) == second);
  CHECK(values(sort(floor(tensor(second))).values) == values(arange(23)));
}

TEST_CASE("a loader resumes after the last batch that it handed out, and otherwise starts a new epoch") {
  data::DataLoader whole = noisy_loader(0);
  const Values first = epoch_of(whole);
  const Values second = epoch_of(whole);
  for (const std::int64_t stop : {2, 6}) {
    data::DataLoader broken = noisy_loader(2);
    for (auto batch = broken.begin(); broken.position() < stop;) ++batch;
    data::DataLoader resumed = noisy_loader(1, 99);
    resumed.load_state_dict(broken.state_dict());
    CHECK(epoch_of(resumed) == Values(first.begin() + std::min<std::int64_t>(4 * stop, 23), first.end()));
    CHECK(epoch_of(resumed) == second);
    CHECK_FAILS("saved inside an epoch of 23 samples",
                data::DataLoader(numbers(9)).load_state_dict(broken.state_dict()));
    CHECK(epoch_of(broken) == second);
  }
}

/// Sample `i` has `i` boxes.
struct Boxes : data::Dataset {
  std::int64_t size() const override { return 4; }
  TensorTree get(std::int64_t index) const override {
    if (index == failing) throw std::runtime_error("broken");
    return std::vector{full({2}, index), zeros({index, 4})};
  }

  std::int64_t failing = -1;
};

TEST_CASE("a user's data set may have targets of any length, and its errors reach the loop") {
  const auto boxes = std::make_shared<Boxes>();
  data::DataLoader ragged(boxes, {.batch_size = 4, .collate = data::collate_ragged});
  for (const TensorTree& batch : ragged) {
    CHECK(batch[0].tensor().shape() == Shape{4, 2});
    CHECK(batch[1][3].tensor().shape() == Shape{3, 4});
  }
  data::DataLoader stacked(boxes, {.batch_size = 2});
  CHECK_FAILS("shapes [0, 4] and [1, 4] cannot be stacked", epoch_of(stacked));

  const auto faulty = std::make_shared<Boxes>();
  faulty->failing = 2;
  data::DataLoader failing(faulty, {.workers = 2});
  CHECK_THROWS_WITH(epoch_of(failing), "broken");
  CHECK(failing.position() == 3);
  const auto parts = data::random_split(numbers(5), {3, 2});
  CHECK(parts[1]->size() == 2);
  CHECK_FAILS("add up to 4", data::random_split(numbers(5), {3, 1}));
}

TEST_CASE("augmentations give every allowed outcome and no other") {
  manual_seed(0);
  const Tensor image = tensor({{1, 2}, {3, 4}}, DType::u8).unsqueeze(0);
  const auto outcomes = [&](const data::ImageTransform& transform) {
    std::set<Values> seen;
    for (int i = 0; i < 200; ++i) seen.insert(values(transform(image)));
    return std::vector(seen.begin(), seen.end());
  };
  CHECK(outcomes(data::random_horizontal_flip()) == std::vector<Values>{{1, 2, 3, 4}, {2, 1, 4, 3}});
  CHECK(outcomes(data::random_vertical_flip(1)) == std::vector<Values>{{3, 4, 1, 2}});
  CHECK(outcomes(data::random_crop(2, 1)).size() == 9);
  CHECK(outcomes(data::random_resized_crop(1, {.scale = {0.25, 0.25}, .ratio = {1, 1}})) ==
        std::vector<Values>{{1}, {2}, {3}, {4}});
  CHECK(values(data::center_crop({1, 3})(arange(15).view({1, 3, 5}))) == Values{6, 7, 8});
  CHECK(data::resize(4)(zeros({3, 10, 25}, DType::u8)).shape() == Shape{3, 4, 10});
  CHECK(data::normalize({0.5}, {0.25})(data::to_float()(full({1, 1, 1}, 255, DType::u8))).item<double>() == 2);
  CHECK_FAILS("cannot cut (3, 3) pixels out of (2, 2)", data::random_crop(3)(image));
}

TEST_CASE_FIXTURE(TemporaryFolder, "IDX files open gzipped or not, and damaged ones are refused") {
  CHECK(values(read_idx(data_file("shorts.idx.gz"))) == Values{1, -2, 300, 4, 5, 6});
  const std::string images = idx_bytes(arange(12).view({3, 2, 2}));
  write("train-images.idx3-ubyte", images);
  write("train-labels-idx1-ubyte", idx_bytes(tensor({7, 8, 9})));
  const auto [image, label] = data::mnist(path(), data::Split::train)->get(2).unpack<2>();
  CHECK((image.shape() == Shape{1, 2, 2} && values(image) == Values{8, 9, 10, 11} && label.item<int>() == 9));
  CHECK_FAILS("no t10k-images-idx3-ubyte", data::mnist(path(), data::Split::test));
  CHECK_FAILS("truncated", read_idx(write("short", images.substr(0, 20))));
  CHECK_FAILS("holds more than", read_idx(write("long", images + "x")));
  CHECK_FAILS("truncated", read_idx(write("short.gz", read_file(data_file("shorts.idx.gz")).substr(0, 28))));
  CHECK_FAILS("truncated", read_idx(write("huge", std::string("\0\0\x08\x03", 4) + std::string(12, '\xff'))));
  CHECK_FAILS("not an IDX file: it is a web page", read_idx(write("page", "<html>")));
}

TEST_CASE_FIXTURE(TemporaryFolder, "class folders skip and report litter and broken pictures") {
  const std::string picture = read_file(data_file("images/rgb.png"));
  for (const char* name : {"dog/b.JPG", "dog/deeper/a b.png", "caf\xc3\xa9/c.jpeg"}) write(name, picture);
  for (const char* name : {".DS_Store", "dog/Thumbs.db", "dog/._b.JPG", "__MACOSX/dog/b.JPG",
                           ".ipynb_checkpoints/a.png", "empty/notes.txt"})
    write(name, "x");
  write("dog/half.png", picture.substr(0, 200));
  std::filesystem::create_directory_symlink(path(), path() / "dog" / "loop");

  const Warnings warnings;
  const auto folder = std::make_shared<data::ImageFolder>(path(), read_image);
  CHECK(folder->classes() == std::vector<std::string>{"caf\xc3\xa9", "dog"});
  data::DataLoader loader(folder, {.batch_size = 4});
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const TensorTree& batch : loader) {
      CHECK(batch[0].tensor().shape() == Shape{3, 3, 13, 18});
      CHECK(values(batch[1].tensor()) == Values{0, 1, 1});
    }
  }
  REQUIRE(warnings.messages.size() == 2);
  CHECK(warnings.messages[0] == Containing{"skipped 7 file(s)"});
  CHECK(warnings.messages[1] == Containing{"half.png: cannot read the PNG"});
  CHECK_FAILS("'dog' is not one of the 1 known classes",
              data::ImageFolder(path(), read_image, {.classes = {"caf\xc3\xa9"}}));
  CHECK_FAILS("found no pictures", data::ImageFolder(path() / "empty", read_image));
}

}  // namespace
}  // namespace wick::test
