#pragma once

#include "strided_loop.h"

namespace wick::cpu {

/// A prepared copy between two layouts and dtypes; the source broadcasts.
class StridedCopy {
 public:
  StridedCopy(const TensorSpec& from, const TensorSpec& to);

  void run(int threads, const void* from, void* to) const;

 private:
  StridedLoop loop_;
  CopyLoop copy_;
  std::int64_t from_size_;
  std::int64_t to_size_;
};

}  // namespace wick::cpu
