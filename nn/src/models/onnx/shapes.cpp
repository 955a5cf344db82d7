// The operators that make tensors from shapes, or move elements about.

#include <wick/internal/arithmetic.h>

#include <cmath>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;

constexpr std::int64_t kLongestRange = std::int64_t{1} << 40;

Tensor on_cpu(std::span<const std::int64_t> numbers) { return tensor(numbers, Device::cpu()); }

std::int64_t product_of(const Shape& shape, std::int64_t first, std::int64_t end) {
  std::int64_t product = 1;
  for (std::int64_t d = first; d < end; ++d) product *= shape[d];
  return product;
}

Function prepare_shape(Settings& settings) {
  return [start = settings.integer("start", 0), end = settings.integer("end", INT64_MAX)](In in) {
    const Shape& shape = in.raw(0).shape();
    return on_cpu({shape.data(), shape.size()}).slice(0, start, end);
  };
}

Function prepare_constant_of_shape(Settings& settings) {
  const Tensor value = settings.find<Tensor>("value").value_or(zeros({}, Device::cpu()));
  if (value.numel() != 1 || !value.has_data()) settings.refuse("with other than one value");
  return [value](In in) {
    const TensorSpec checked = TensorSpec::contiguous(in.shape(0), value.dtype(), Device::cpu());
    return value.view({}).expand(checked.shape);
  };
}

Tensor range(In in) {
  const DType dtype = in.raw(0).dtype();
  const double count = std::ceil((in.number(1).as<double>() - in.number(0).as<double>()) / in.number(2).as<double>());
  check(count <= kLongestRange && in.number(2).as<double>() != 0, "the range has no end, or {} elements", count);
  const Tensor steps = arange(static_cast<std::int64_t>(std::max(count, 0.0)), Device::cpu());
  return ((is_floating_point(dtype) ? steps.to(DType::f64) : steps) * in.number(2) + in.number(0)).to(dtype);
}

Function prepare_reshape(Settings& settings) {
  return [allows_zero = settings.flag("allowzero")](In in) {
    const Tensor x = in[0];
    Shape shape = in.shape(1);
    for (std::size_t d = 0; d < shape.size() && !allows_zero; ++d) {
      if (shape[d] == 0) shape[d] = x.size(static_cast<std::int64_t>(d));
    }
    return x.reshape(shape);
  };
}

Function prepare_flatten(Settings& settings) {
  return [axis = settings.integer("axis", 1)](In in) {
    const Tensor x = in[0];
    const std::int64_t cut = axis == x.dim() ? axis : axis_of(x, axis);
    return x.reshape({product_of(x.shape(), 0, cut), product_of(x.shape(), cut, x.dim())});
  };
}

Function prepare_squeeze(Settings& settings) {
  return [axes_of = settings.moved_list("axes", 13)](In in) {
    const Tensor x = in[0];
    std::set<std::int64_t, std::greater<>> axes;
    for (const std::int64_t axis : axes_of(in)) axes.insert(axis_of(x, axis));
    Tensor result = axes.empty() ? x.squeeze() : x;
    for (const std::int64_t axis : axes) {
      check(x.size(axis) == 1, "axis {} of shape {} does not have size 1", axis, x.shape());
      result = result.squeeze(axis);
    }
    return result;
  };
}

Function prepare_unsqueeze(Settings& settings) {
  return [axes_of = settings.moved_list("axes", 13)](In in) {
    Tensor x = in[0];
    Integers axes = axes_of(in);
    for (std::int64_t& axis : axes)
      axis = static_cast<std::int64_t>(wrap_dim("Unsqueeze", axis, x.shape().size() + axes.size()));
    std::sort(axes.begin(), axes.end());
    for (const std::int64_t axis : axes) x = x.unsqueeze(axis);
    return x;
  };
}

Function prepare_transpose(Settings& settings) {
  return [given = settings.integers("perm")](In in) {
    const Tensor x = in[0];
    Shape order{std::span<const std::int64_t>(given)};
    for (std::int64_t d = x.dim(); given.empty() && d-- > 0;) order.push_back(d);
    return x.permute(order);
  };
}

Function prepare_concat(Settings& settings) {
  return [axis = settings.required("axis")](In in) {
    std::vector<Tensor> parts(in.size());
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = in[i];
    // Flattened channels-last maps stay so, which lets their producers write straight into the whole.
    const auto is_flat_map = [](const Tensor& part) {
      return part.dim() == 3 && part.stride(1) == 1 && part.size(1) > 1;
    };
    if (axis_of(parts[0], axis) != 2 || !std::all_of(parts.begin(), parts.end(), is_flat_map)) return cat(parts, axis);
    for (Tensor& part : parts) part = part.transpose(1, 2);
    return cat(parts, 1).transpose(1, 2);
  };
}

Function prepare_split(Settings& settings) {
  const auto count = static_cast<std::int64_t>(settings.outputs);
  if (settings.integer("num_outputs", count) != count) settings.refuse("with another num_outputs than it has");
  return [count, axis = settings.integer("axis", 0), sizes_of = settings.moved_list("split", 13)](In in) {
    const Tensor x = in[0];
    Integers sizes = sizes_of(in);
    const bool is_even = sizes.empty();
    for (std::int64_t part = 0, left = x.size(axis); is_even && part < count; ++part)
      left -= sizes.emplace_back(std::min(left, ceil_div(x.size(axis), count)));
    return split_with_sizes(x, sizes, axis);
  };
}

/// A negative amount crops: after a constant has been added at the other end, but before entries are repeated there.
Tensor pad_last(const Tensor& x, std::int64_t before, std::int64_t after, const PadOptions& options) {
  const Shape added{std::max<std::int64_t>(before, 0), std::max<std::int64_t>(after, 0)};
  const Shape cropped{std::min<std::int64_t>(before, 0), std::min<std::int64_t>(after, 0)};
  if (cropped == Shape{0, 0}) return pad(x, added, options);
  return options.mode == PadMode::constant ? pad(pad(x, added, options), cropped)
                                           : pad(pad(x, cropped), added, options);
}

Function prepare_pad(Settings& settings) {
  return [mode = settings.choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"})](In in) {
    Tensor x = in[0];
    const Integers given = in.integers(1);
    Integers axes = in.integers(3);
    for (std::int64_t d = 0; !in.has(3) && d < x.dim(); ++d) axes.push_back(d);
    check(given.size() == 2 * axes.size(), "{} amounts do not suit {} axes", given.size(), axes.size());
    const PadOptions options{mode, in.number(2)};
    Shape amounts;  // of those that one pass can add
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::int64_t axis = axis_of(x, axes[i]);
      const std::array ends{given[i], given[axes.size() + i]};
      const auto position = static_cast<std::size_t>(2 * (x.dim() - 1 - axis));
      if (ends[0] == 0 && ends[1] == 0) continue;
      if (position + 2 > kMaxRank || std::min(ends[0], ends[1]) < 0) {
        x = pad_last(x.movedim(axis, -1), ends[0], ends[1], options).movedim(-1, axis);
        continue;
      }
      while (amounts.size() < position + 2) amounts.push_back(0);
      std::copy(ends.begin(), ends.end(), amounts.begin() + position);
    }
    return amounts.empty() ? x : pad(x, amounts, options);
  };
}

/// Between [N, C, H * block, W * block] and [N, C * block * block, H, W].
Function prepare_blocks(Settings& settings, bool to_space) {
  const std::int64_t block = settings.required("blocksize");
  if (block < 1 || block > 1 << 20) settings.refuse(fmt::format("with blocksize={}", block));
  return [=, channels_lead = settings.choice("mode", {"DCR", "CRD"}) == 1](In in) {
    const Tensor x = in[0];
    check(x.dim() == 4, "needs [N, C, H, W], not {}", x.shape());
    if (channels_lead) return to_space ? pixel_shuffle(x, block) : pixel_unshuffle(x, block);
    if (to_space) return pixel_shuffle(x.unflatten(1, {block * block, -1}).transpose(1, 2).flatten(1, 2), block);
    return pixel_unshuffle(x, block).unflatten(1, {-1, block * block}).transpose(1, 2).flatten(1, 2);
  };
}

}  // namespace

void add_shape_operators(Operators& table) {
  table.add("Shape", {.described = {0}}, prepare_shape);
  table.add_plain("Size", {.described = {0}}, [](In in) { return full({}, in.raw(0).numel(), Device::cpu()); });
  table.add("ConstantOfShape", {.read = {0}}, prepare_constant_of_shape);
  table.add("Range", {.required = 3, .read = {0, 1, 2}}, [](Settings& s) {
    s.integer("stash_type", 1);  // it counts in f64 anyway
    return range;
  });
  table.add("Reshape", {.required = 2, .read = {1}}, prepare_reshape);
  table.add("Flatten", {}, prepare_flatten);
  table.add("Squeeze", {.optional = 1, .read = {1}}, prepare_squeeze);
  table.add("Unsqueeze", {.optional = 1, .read = {1}}, prepare_unsqueeze);
  table.add("Transpose", {}, prepare_transpose);
  table.add("Concat", {1, kAnyNumber}, prepare_concat);
  table.add("Split", {.optional = 1, .outputs = kAnyNumber, .read = {1}}, prepare_split);
  table.add("Pad", {.required = 2, .optional = 2, .read = {1, 2, 3}}, prepare_pad);
  table.add("DepthToSpace", {}, [](Settings& s) { return prepare_blocks(s, true); });
  table.add("SpaceToDepth", {}, [](Settings& s) { return prepare_blocks(s, false); });
  table.add_plain("Expand", {.required = 2, .read = {1}},
                  [](In in) { return in[0].expand(broadcast_shapes("Expand", in.raw(0).shape(), in.shape(1))); });
  table.add_plain("Tile", {.required = 2, .read = {1}}, [](In in) { return repeat(in[0], in.shape(1)); });
  table.add("Trilu", {.optional = 1, .read = {1}}, [](Settings& s) {
    return [keep = s.flag("upper", true) ? triu : tril](In in) { return keep(in[0], in.number(1).as<std::int64_t>()); };
  });
}

}  // namespace wick::onnx
