#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "testing.h"

namespace wick::test {

struct Outcome {
  int status = 0;  ///< 128 and the signal's number if one ended the program
  std::string out;
  std::string err;

  nlohmann::json json() const { return nlohmann::json::parse(out); }
};

/// A running program. Its environment holds only `variables` and the sanitizers' settings, and shuts out hubs and GPUs
/// unless they name one.
class Process {
 public:
  Process(const std::string& program, std::vector<std::string> arguments, std::vector<std::string> variables = {});

  int id() const { return id_; }
  void signal(int number) const;
  Outcome wait() const;

 private:
  TemporaryFolder streams_;
  int id_ = 0;
};

/// The variables that give a program simulated GPUs.
std::vector<std::string> simulated_gpus(const std::string& visible = "0,1",
                                        const std::string& plugin = "libwick_cuda.so");

Process start_wick(std::vector<std::string> arguments, std::vector<std::string> variables = {});
Outcome run_wick(std::vector<std::string> arguments, std::vector<std::string> variables = {});

/// Under a limit, given as the arguments of the shell's `ulimit`.
Outcome run_wick_within(const std::string& limit, std::vector<std::string> arguments);
/// No file may grow beyond a few kilobytes.
inline Outcome run_wick_with_little_room(std::vector<std::string> arguments) {
  return run_wick_within("-f 8", std::move(arguments));
}

Outcome run_manual_snippets(const std::string& page, std::vector<std::string> variables = {});
Outcome run_example(const std::string& name, std::vector<std::string> arguments = {});

/// Checks for this exit status, and one line on stderr that has `text`.
void check_one_line_failure(const Outcome& outcome, const std::string& text, int status = 1);

}  // namespace wick::test
