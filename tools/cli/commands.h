#pragma once

#include <wick/layout.h>

#include <optional>
#include <string>
#include <vector>

namespace wick::cli {

/// The command line; each command reads the parts that it offers.
struct Options {
  std::string model;
  std::string weights;
  std::string device;
  DType dtype = DType::f32;
  std::optional<Shape> shape;
  bool eager = false;
  bool json = false;

  std::vector<std::string> images;
  std::size_t top = 5;
  std::string input;
  std::string output;
  bool detailed = false;
  int runs = 100;
};

/// Returns whether every image could be read; the others have been reported.
bool predict(const Options& options);

void run(const Options& options);
void info(const Options& options);
void bench(const Options& options);
void env(const Options& options);

}  // namespace wick::cli
