#pragma once

#include <wick/export.h>

#include <stdexcept>

namespace wick {

/// What Wick throws. The message names the op or file, the offending values and, where there is one, the remedy.
class WICK_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Code asked for the values of a tensor that has only a shape.
class WICK_API MissingData : public Error {
 public:
  using Error::Error;
};

/// A device had no memory left for a request; tensors that already exist are intact.
class WICK_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace wick
