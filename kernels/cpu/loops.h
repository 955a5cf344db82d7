#pragma once

#include <wick/kernel.h>
#include <wick/kernels/scalars.h>

#include <memory>
#include <type_traits>

#include "microkernels.h"

namespace wick::cpu {

/// The loops of the current instruction set.
const Variant& current_variant();

/// Null unless the current instruction set multiplies bf16.
const PairLoops* pair_loops();

CopyLoop copy_loop(DType from, DType to);

template <class T>
const ElementLoops<T>& element_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return current_variant().elements;
  } else if constexpr (std::is_same_v<T, double>) {
    return current_variant().f64_elements;
  } else {
    return current_variant().i64_elements;
  }
}

template <class T>
const RowLoops<T>& row_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return current_variant().rows;
  } else {
    return current_variant().f64_rows;
  }
}

template <class T>
const WindowLoops<T>& window_loops() {
  if constexpr (std::is_same_v<T, float>) {
    return current_variant().windows;
  } else {
    return current_variant().f64_windows;
  }
}

/// Makes `KernelType<float>` or `KernelType<double>`, whichever computes the floating `dtype`.
template <template <class> class KernelType, class... Args>
std::unique_ptr<Kernel> make_floating_kernel(DType dtype, const Args&... args) {
  if (dtype == DType::f64) return std::make_unique<KernelType<double>>(args...);
  return std::make_unique<KernelType<float>>(args...);
}

/// Like `make_floating_kernel`, with `KernelType<std::int64_t>` for the other dtypes.
template <template <class> class KernelType, class... Args>
std::unique_ptr<Kernel> make_kernel(DType dtype, const Args&... args) {
  if (is_floating_point(dtype)) return make_floating_kernel<KernelType>(dtype, args...);
  return std::make_unique<KernelType<std::int64_t>>(args...);
}

}  // namespace wick::cpu
