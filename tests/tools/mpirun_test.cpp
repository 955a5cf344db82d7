#include <wick/wick.h>

#include <csignal>
#include <fstream>

#include "../support/program.h"
#include "../support/stripes.h"
#include "paths.h"

namespace wick::test {
namespace {

using Texts = std::vector<std::string>;
namespace fs = std::filesystem;

#define MPI_TEST(name) TEST_CASE_FIXTURE(Stripes, (name)*doctest::skip(lacks_mpi()))

bool lacks_mpi() { return std::string_view(WICK_MPIRUN).empty() || is_emulated(); }

/// Over TCP on the loopback interface, unless `transport` says otherwise.
Process mpirun(int ranks, const std::string& program, Texts arguments, Texts variables = {},
               const std::string& transport = "tcp") {
  arguments.insert(arguments.begin(), {"--allow-run-as-root", "--oversubscribe", "-n", std::to_string(ranks), program});
  // Open MPI never frees some of its memory, and sanitizers cannot see how it locks.
  variables.insert(variables.end(), {"OMPI_MCA_plm=isolated", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self," + transport,
                                     "OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_oob_tcp_if_include=lo",
                                     "OMPI_MCA_btl_vader_single_copy_mechanism=none", "LSAN_OPTIONS=detect_leaks=0",
                                     "TSAN_OPTIONS=ignore_noninstrumented_modules=1:detect_deadlocks=0"});
  return {WICK_MPIRUN, std::move(arguments), std::move(variables)};
}

Outcome succeeded(const Outcome& outcome) {
  INFO((outcome.out + outcome.err));
  REQUIRE(outcome.status == 0);
  return outcome;
}

int count_of(const std::string& text, const std::string& part) {
  int count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void signal_rank(const Process& launcher, int rank, int signal) {
  const std::string id = std::to_string(launcher.id());
  std::ifstream children(fs::path("/proc") / id / "task" / id / "children");
  for (pid_t child = 0; children >> child;) {
    const std::string environment = read_file(fs::path("/proc") / std::to_string(child) / "environ");
    if (count_of(environment, "OMPI_COMM_WORLD_RANK=" + std::to_string(rank)) > 0) kill(child, signal);
  }
}

MPI_TEST("the tests in ranks/ pass on two and on three ranks") {
  CHECK(count_of(succeeded(mpirun(2, WICK_RANK_TESTS, {}).wait()).out, "SUCCESS") == 2);
  CHECK(count_of(succeeded(mpirun(3, WICK_RANK_TESTS, {}).wait()).out, "SUCCESS") == 3);
  CHECK(count_of(succeeded(mpirun(3, WICK_RANK_TESTS, {}, {}, "vader").wait()).out, "SUCCESS") == 3);
}

MPI_TEST("a rank that throws, leaves or stalls ends the job with a message") {
  const auto errors = [](const std::string& how) {
    const Outcome outcome = mpirun(3, WICK_RANK_TESTS, {how}).wait();
    CHECK(outcome.status != 0);
    return outcome.err;
  };
  CHECK(errors("throws") == Containing{"a fault on this rank alone"});
  CHECK(errors("leaves") == Containing{"rank 1 finished while rank"});
  CHECK(errors("stalls") == Containing{"has waited 1 s for the others"});
}

MPI_TEST("the distributed example learns, alone and on two ranks") {
  CHECK(std::stoi(run_example("distributed").out) > 950);
  CHECK(std::stoi(succeeded(mpirun(2, WICK_TOOLS_FOLDER "/distributed", {}).wait()).out) > 950);
}

MPI_TEST("under mpirun one rank logs and saves, and validation is exact over uneven shards") {
  const Outcome outcome = succeeded(mpirun(4, WICK_PROGRAM, command("run", {"--sync-bn"})).wait());
  CHECK(outcome.json()["epochs"] == 3);
  CHECK(count_of(outcome.err, "epoch 3/3") == 1);
  CHECK(files().size() == 4 + 3);

  const InferenceMode inference;
  const std::shared_ptr<nn::Module> model = load_model(path() / "run/last.safetensors");
  const auto& steps = *model->attribute<ImagePreprocessing>(kPreprocessingAttribute);
  const std::vector<Tensor> test = data::mnist(path() / "data", data::Split::test)->tensors();
  const Tensor logits = (*model)((test[0] / 255 - steps.mean[0]) / steps.deviation[0]);
  const Tensor figures = Checkpoint::load(path() / "run/last.safetensors").tensor("history")[-1];
  CHECK(figures[2].item<double>() == doctest::Approx(cross_entropy(logits, test[1]).item<double>()).epsilon(1e-5));
  CHECK(figures[3].item<double>() == sum(argmax(logits, 1) == test[1]).item<double>() / 30);
}

MPI_TEST("ranks agree to stop early, and report errors under their number") {
  Texts arguments{"train", "--data", path() / "data", "--out", path() / "run", "--epochs", "99", "--patience", "1"};
  CHECK(count_of(succeeded(mpirun(2, WICK_PROGRAM, arguments).wait()).err, "stopped early") == 1);
  const Outcome again = mpirun(2, WICK_PROGRAM, arguments).wait();
  CHECK(again.status == 1);
  CHECK(again.err ==
        Containing{"wick, rank 0: error: " + (path() / "run/last.safetensors: is from an earlier").string()});
  CHECK(mpirun(2, WICK_PROGRAM, arguments, {"WICK_MPI_PLUGIN=/absent.so"}).wait().err ==
        Containing{"one of 2 ranks, but the MPI plug-in did not load"});
}

MPI_TEST("a job whose rank is killed or interrupted resumes, and ends with the bytes of an unbroken one") {
  const auto start = [&](const std::string& out) {
    return mpirun(2, WICK_PROGRAM,
                  {"train", "--data", path() / "data", "--out", path() / out, "--batch", "8", "--epochs", "12",
                   "--resume", "--save-every", "0"});
  };
  succeeded(start("whole").wait());
  std::int64_t step = -1;
  for (const auto& [rank, signal] : {std::pair(1, SIGKILL), {0, SIGKILL}, {1, SIGTERM}}) {
    const Process job = start("broken");
    // On a machine so busy that the job got near its end unseen, there is nothing left to break.
    constexpr std::int64_t late = 90;
    const bool breaks = wait_for_progress("broken", std::min(step + 3, late)) <= late;
    if (breaks) signal_rank(job, rank, signal);
    const Outcome outcome = job.wait();
    const std::string message = signal == SIGKILL ? "rank " + std::to_string(rank) + " with PID" : "interrupted; go on";
    step = wait_for_progress("broken", -1);
    if (step <= late) CHECK((outcome.status != 0 && outcome.err == Containing{message}));
  }
  succeeded(start("broken").wait());
  CHECK((read_file(path() / "broken/last.safetensors") == read_file(path() / "whole/last.safetensors")));
  CHECK(run_wick({"train", "--resume", "--out", path() / "whole", "--epochs", "13", "--json"}).json()["epochs"] == 13);
}

TEST_CASE_FIXTURE(Stripes, "ranks on simulated GPUs exchange by NCCL" *
                               doctest::skip(lacks_mpi() || !fs::exists(WICK_SIMULATOR_FOLDER "/libnccl.so.2"))) {
  CHECK(count_of(succeeded(mpirun(2, WICK_RANK_TESTS, {}, simulated_gpus()).wait()).out, "SUCCESS") == 2);
  const Texts train{"train", "--data", path() / "data", "--out", path() / "run", "--batch", "33", "--epochs", "1"};
  CHECK(mpirun(3, WICK_PROGRAM, train, simulated_gpus()).wait().err == Containing{"3 ranks but 2 GPU(s)"});
  CHECK(succeeded(mpirun(2, WICK_PROGRAM, train, simulated_gpus()).wait()).out == Containing{"top-1 accuracy"});
}

}  // namespace
}  // namespace wick::test
