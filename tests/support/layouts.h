#pragma once

#include <wick/ops.h>

#include <array>
#include <cmath>

namespace wick::test {

enum class Layout { contiguous, channels_last, reversed, gapped };

inline constexpr std::array kLayouts{Layout::contiguous, Layout::channels_last, Layout::reversed, Layout::gapped};

/// The same values at other strides. Gaps hold NaN, so that reading one shows.
inline Tensor laid_out(const Tensor& x, Layout layout) {
  if (layout == Layout::contiguous || x.dim() == 0) return x;
  if (layout == Layout::channels_last) return x.dim() == 4 ? x.contiguous(MemoryFormat::channels_last) : x;
  if (layout == Layout::reversed) {
    Shape order;
    for (std::int64_t d = x.dim(); d-- > 0;) order.push_back(d);
    return x.permute(order).contiguous().permute(order);
  }
  Shape shape = x.shape();
  for (std::int64_t& size : shape) ++size;
  shape.back() = 2 * shape.back() - 1;
  Tensor view = full(shape, NAN, {x.dtype(), x.device()});
  for (std::int64_t d = 0; d < x.dim(); ++d) view = view.slice(d, 1, shape[d], d + 1 == x.dim() ? 2 : 1);
  return view.copy_(x);
}

}  // namespace wick::test
