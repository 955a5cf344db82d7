#include <wick/safetensors.h>

#include "../support/models.h"
#include "../support/program.h"
#include "../support/stripes.h"
#include "paths.h"

namespace wick::test {
namespace {

constexpr std::string_view kSimulator = WICK_SIMULATOR_FOLDER;

void check_unavailable(const std::vector<std::string>& variables, const std::string& reason) {
  const std::vector<std::string> bench{"bench", "convnet", "--runs", "1", "--json"};
  CHECK(run_wick(bench, variables).json()["device"] == "cpu");
  CHECK(run_wick({"env"}, variables).out == Containing{reason});
  check_one_line_failure(run_wick({"bench", "convnet", "--device", "0"}, variables), reason);
}

TEST_CASE("without a driver the program takes the CPU, and says why it cannot take CUDA" *
          doctest::skip(std::filesystem::exists("/proc/driver/nvidia"))) {
  check_unavailable({}, "there is no NVIDIA driver");
}

TEST_CASE("the same goes for a missing GPU and a missing or broken plug-in" * doctest::skip(kSimulator.empty())) {
  check_unavailable(simulated_gpus(""), "the NVIDIA driver sees no GPU with CUDA_VISIBLE_DEVICES=''");
  check_unavailable(simulated_gpus("0", "absent.so"), "there is no CUDA plug-in at");
  check_unavailable(simulated_gpus("0", "pointwise.cpp"), "the CUDA plug-in did not load");
}

TEST_CASE("a program that asks for the CPU never opens the driver" * doctest::skip(kSimulator.empty())) {
  std::vector<std::string> variables = simulated_gpus();
  variables.emplace_back("LD_DEBUG=files");
  CHECK(run_wick({"profile", "convnet", "--device", "cpu"}, variables).err.find("libcuda") == std::string::npos);
  CHECK(run_wick({"env"}, variables).err == Containing{"libcuda"});
}

TEST_CASE("the manual's utilities run on a simulated GPU" * doctest::skip(kSimulator.empty())) {
  const Outcome snippets = run_manual_snippets("utilities", simulated_gpus());
  CHECK(snippets.out == Containing{"2 GPUs"});
  CHECK((snippets.status == 0 && snippets.err.empty()));
}

TEST_CASE_FIXTURE(Stripes,
                  "the program trains, resumes and predicts on a simulated GPU" * doctest::skip(kSimulator.empty())) {
  const Outcome trained = run_wick({"train", "--data", path() / "data", "--out", path() / "run", "--batch", "33",
                                    "--epochs", "1", "--dtype", "f16", "--json"},
                                   simulated_gpus());
  REQUIRE(trained.status == 0);
  CHECK(run_wick({"train", "--resume", "--out", path() / "run", "--json"}, simulated_gpus()).json()["top1"] ==
        trained.json()["top1"]);

  const auto scores = [&](const std::string& device) {
    const Outcome outcome = run_wick(
        {"predict", path() / "run/best.safetensors", data_file("images/grey.jpg"), "--device", device, "--json"},
        simulated_gpus());
    return outcome.json()[0]["predictions"][0]["score"].get<double>();
  };
  CHECK(scores("cuda:1") == doctest::Approx(scores("cpu")).epsilon(1e-4));
  CHECK(run_wick({"bench", "convnet", "--runs", "1", "--shape", "2,1,8,8", "--train", "--json"}, simulated_gpus())
            .json()["device"] == "cuda:0");
}

TEST_CASE_FIXTURE(Stripes, "--device 0,1 trains on both simulated GPUs" * doctest::skip(kSimulator.empty())) {
  const auto train = [&](const std::string& batch) {
    return run_wick({"train", "--data", path() / "data", "--out", path() / batch, "--batch", batch, "--epochs", "1",
                     "--device", "0,1"},
                    simulated_gpus());
  };
  CHECK(train("31").out == Containing{"top-1 accuracy"});
  check_one_line_failure(train("3"), "leaves one image alone on the last device");
}

}  // namespace
}  // namespace wick::test
