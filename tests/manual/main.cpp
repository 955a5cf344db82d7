// The snippets of docs/utilities.md. They write files, so this takes a folder to work in.
#include <wick/wick.h>

#include <iostream>

int main(int argc, char** argv) {
  using namespace wick;
  if (argc != 2) return 2;
  std::filesystem::current_path(argv[1]);
#include "utilities_snippets.inc"
}
