// Tests that every rank of a job runs together; tools/mpirun_test.cpp starts them. With an argument, a way to fail.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <wick/wick.h>

#include <iostream>
#include <thread>

namespace {

void misbehave(const std::string& how) {
  const auto job = wick::distributed::init_process_group({.timeout = std::chrono::seconds(how == "stalls" ? 1 : 600)});
  const auto ranks = wick::distributed::world();
  ranks->barrier();
  if (ranks->rank() != 1) return ranks->barrier();
  if (how == "throws") throw wick::Error("a fault on this rank alone");
  if (how == "stalls") std::this_thread::sleep_for(std::chrono::minutes(10));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc == 2 && argv[1][0] != '-') return misbehave(argv[1]), 0;
    const auto job = wick::distributed::init_process_group({.timeout = std::chrono::minutes(2)});
    return doctest::Context(argc, argv).run();
  } catch (const wick::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
