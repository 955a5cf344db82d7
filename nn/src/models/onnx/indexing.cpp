#include <wick/internal/indexing.h>

#include "operator.h"

namespace wick::onnx {
namespace {

using In = const Inputs&;

enum class Combining { none, add, mul, max, min, mean };

/// Negative indices count from the end.
Tensor from_start(const Tensor& indices, std::int64_t size) {
  check(indices.dtype() == DType::i32 || indices.dtype() == DType::i64, "indices cannot be {}", indices.dtype());
  const Tensor wide = indices.to(DType::i64);
  return where(wide < 0, wide + size, wide);
}

Tensor slice(In in) {
  Tensor x = in[0];
  const Integers starts = in.integers(1);
  const Integers ends = in.integers(2);
  const Integers axes = in.integers(3);
  const Integers steps = in.has(4) ? in.integers(4) : Integers(starts.size(), 1);
  check(ends.size() == starts.size() && steps.size() == starts.size() && (!in.has(3) || axes.size() == starts.size()),
        "its starts, ends, axes and steps differ in number");
  for (std::size_t i = 0; i < starts.size(); ++i) {
    const std::int64_t axis = axis_of(x, in.has(3) ? axes[i] : static_cast<std::int64_t>(i));
    const std::int64_t size = x.size(axis);
    if (steps[i] >= 0 || size == 0) {
      x = x.slice(axis, starts[i], ends[i], size == 0 ? 1 : steps[i]);
      continue;
    }
    const auto place = [&](std::int64_t position, std::int64_t least) {
      return std::clamp(position < 0 ? position + size : position, least, size - 1);
    };
    x = flip(x.slice(axis, place(ends[i], -1) + 1, place(starts[i], 0) + 1), axis);
    x = x.slice(axis, 0, size, -std::max(steps[i], -size));
  }
  return x;
}

Function prepare_gather(Settings& settings) {
  return [given = settings.integer("axis", 0)](In in) {
    const Tensor x = in[0];
    const std::int64_t axis = axis_of(x, given);
    if (in.is_fixed(1) && in.raw(1).numel() == 1 && in.raw(1).dim() <= 1) {
      const Tensor entry = x.select(axis, in.raw(1).item<std::int64_t>());
      return in.raw(1).dim() == 0 ? entry : entry.unsqueeze(axis);
    }
    const Tensor indices = from_start(in[1], x.size(axis)).to(x.device());
    Shape shape = x.shape();
    shape.erase(axis);
    for (std::int64_t d = 0; d < indices.dim(); ++d) shape.insert(axis + d, indices.size(d));
    return index_select(x, axis, indices.flatten()).reshape(shape);
  };
}

/// For [..., count] indices into the dimensions of `x` from `first` on, their row-major numbers. One that is out of
/// range gives -1, and so an error.
Tensor linear_indices(const Tensor& x, const Tensor& indices, std::int64_t first) {
  check(indices.dim() > first && indices.size(-1) > 0 && first + indices.size(-1) <= x.dim(),
        "indices of shape {} do not fit a tensor of shape {}", indices.shape(), x.shape());
  Tensor linear;
  for (std::int64_t d = 0; d < indices.size(-1); ++d) {
    const std::int64_t size = x.size(first + d);
    const Tensor own = from_start(indices.select(-1, d), size);
    linear = d == 0 ? own : where((linear >= 0) & (own >= 0) & (own < size), linear * size + own, -1);
  }
  return linear;
}

/// `x` as [outer, middle, inner], cut before `first` and `end`.
Tensor in_three(const Tensor& x, std::int64_t first, std::int64_t end) {
  Shape shape{1, 1, 1};
  for (std::int64_t d = 0; d < x.dim(); ++d) shape[d < first ? 0 : d < end ? 1 : 2] *= x.size(d);
  return x.reshape(shape);
}

Function prepare_gather_nd(Settings& settings) {
  const std::int64_t batch = settings.integer("batch_dims", 0);
  if (batch < 0) settings.refuse("with a negative batch_dims");
  return [batch](In in) {
    const Tensor x = in[0];
    const Tensor linear = linear_indices(x, in[1], batch);
    const std::int64_t end = batch + in.raw(1).size(-1);
    const Tensor rows = in_three(x, batch, end);
    const Tensor wanted = in_three(linear, batch, linear.dim());
    Shape shape = linear.shape();
    for (std::int64_t d = end; d < x.dim(); ++d) shape.push_back(x.size(d));
    return gather(rows, 1, wanted.expand({rows.size(0), -1, rows.size(2)})).reshape(shape);
  };
}

/// Combines the rows of `updates` with those of `rows` that `targets` lists, each as often as it is listed.
Tensor update_rows(const Tensor& rows, const Tensor& targets, const Tensor& updates, Combining combining) {
  const auto spread = [&](const Tensor& indices) { return indices.unsqueeze(1).expand(updates.shape()); };
  if (combining == Combining::none) return scatter(rows, 0, spread(targets), updates);
  if (combining == Combining::add) return scatter_add(rows, 0, spread(targets), updates);
  if (combining == Combining::mean) {
    const Tensor sums = scatter_add(rows.to(DType::f64), 0, spread(targets), updates.to(DType::f64));
    const Tensor means = sums / scatter_add(ones_like(sums), 0, spread(targets), 1.0);
    return (is_floating_point(rows.dtype()) ? means : floor(means)).to(rows.dtype());
  }

  // Sorted by target, each update takes in those before it, over distances that double.
  const auto combine = combining == Combining::mul ? mul : combining == Combining::max ? maximum : minimum;
  const auto [sorted, order] = sort(targets);
  Tensor totals = index_select(updates, 0, order);
  for (std::int64_t reach = 1; reach < targets.size(0); reach *= 2) {
    const Tensor is_same = (sorted.slice(0, reach) == sorted.slice(0, 0, -reach)).unsqueeze(1);
    const Tensor later = totals.slice(0, reach);
    totals = cat({totals.slice(0, 0, reach), where(is_same, combine(later, totals.slice(0, 0, -reach)), later)});
  }
  // All but each target's last go to a spare row.
  const Tensor is_last = pad(sorted, {0, 1}, {.value = -1}).slice(0, 1) != sorted;
  const Tensor results = combine(index_select(rows, 0, sorted), totals);
  return scatter(pad(rows, {0, 0, 0, 1}), 0, spread(where(is_last, sorted, rows.size(0))), results).slice(0, 0, -1);
}

Combining combining_of(Settings& settings) {
  return settings.choice<Combining>("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

Function prepare_scatter_nd(Settings& settings) {
  return [combining = combining_of(settings)](In in) {
    const Tensor x = in[0];
    const Tensor targets = linear_indices(x, in[1], 0).flatten();
    const Tensor rows = in_three(x, 0, in.raw(1).size(-1))[0];
    const Tensor updates = in[2].to(x.device(), x.dtype()).reshape({targets.size(0), rows.size(1)});
    return update_rows(rows, targets, updates, combining).reshape(x.shape());
  };
}

Function prepare_scatter_elements(Settings& settings) {
  return [combining = combining_of(settings), given = settings.integer("axis", 0)](In in) {
    const Tensor x = in[0];
    const std::int64_t axis = axis_of(x, given);
    const Tensor indices = from_start(in[1], x.size(axis));
    const Tensor updates = in[2].to(x.dtype());
    if (combining <= Combining::add)
      return combining == Combining::none ? scatter(x, axis, indices, updates) : scatter_add(x, axis, indices, updates);
    const Tensor targets = gather(arange(x.numel(), x.device()).view(x.shape()), axis, indices).flatten();
    return update_rows(x.reshape({x.numel(), 1}), targets, updates.reshape({targets.size(0), 1}), combining)
        .reshape(x.shape());
  };
}

}  // namespace

void add_indexing_operators(Operators& table) {
  table.add_plain("Slice", {.required = 3, .optional = 2, .read = {1, 2, 3, 4}}, slice);
  table.add("Gather", {2}, prepare_gather);
  table.add("GatherND", {2}, prepare_gather_nd);
  table.add("GatherElements", {2}, [](Settings& s) {
    return
        [axis = s.integer("axis", 0)](In in) { return gather(in[0], axis, from_start(in[1], in.raw(0).size(axis))); };
  });
  table.add("ScatterND", {3}, prepare_scatter_nd);
  table.add("ScatterElements", {3}, prepare_scatter_elements);
  table.add_plain("NonZero", {}, [](In in) { return nonzero(in[0]).t(); });
}

}  // namespace wick::onnx
