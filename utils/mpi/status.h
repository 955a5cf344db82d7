#pragma once

#include <mpi.h>
#include <wick/internal/check.h>

#include <array>

namespace wick::distributed {

inline void require(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail("{} failed: {}", call, text.data());
}

}  // namespace wick::distributed

#define WICK_MPI(function, ...) ::wick::distributed::require(function(__VA_ARGS__), #function)
