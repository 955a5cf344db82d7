#include <wick/backward.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/ops/join.h>

#include <algorithm>

#include "checks.h"

namespace wick {
namespace {

struct Joining {
  std::size_t dim;
  std::vector<std::int64_t> sizes;
};

OutputSpecs infer_cat(const OpCall& call) {
  const TensorSpec& first = call.inputs[0].spec();
  const std::size_t dim = call.attributes_as<Joining>().dim;
  Shape shape = first.shape;
  shape[dim] = 0;
  DType dtype = first.dtype;
  bool channels_last = shape.size() == 4;
  for (const Tensor& part : call.inputs) {
    Shape expected = first.shape;
    if (part.shape().size() == expected.size()) expected[dim] = part.shape()[dim];
    check(part.shape() == expected, "cat: shapes {} and {} differ outside dimension {}", first.shape, part.shape(),
          dim);
    shape[dim] += expected[dim];
    dtype = promote_types(dtype, part.dtype());
    channels_last = channels_last && part.stride(1) == 1;
  }
  const Device device = common_device(call);
  return {channels_last ? TensorSpec::channels_last(shape, dtype, device)
                        : TensorSpec::contiguous(shape, dtype, device)};
}

std::vector<Tensor> parts_of(const Tensor& joined, const Joining& joining) {
  return split_with_sizes(joined, joining.sizes, static_cast<std::int64_t>(joining.dim));
}

constinit const Op kCat{
    .name = "cat",
    .infer = infer_cat,
    .decompose = [](const OpCall& call) -> OpOutputs {
      const Tensor joined = empty_result(call, infer_cat(call)[0]);
      const std::vector<Tensor> parts = parts_of(joined, call.attributes_as<Joining>());
      for (std::size_t i = 0; i < parts.size(); ++i) parts[i].copy_(call.inputs[i]);
      return {joined};
    },
    .gradient =
        [](Backward& b) {
          const std::vector<Tensor> parts = parts_of(b.grad(), b.attributes_as<Joining>());
          for (std::size_t i = 0; i < parts.size(); ++i) b.set(i, parts[i]);
        },
};

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim) {
  check(!tensors.empty(), "cat: the list of tensors is empty");
  check(tensors[0].dim() > 0, "cat: scalars cannot be joined; use stack()");
  Joining joining{wrap_dim("cat", dim, tensors[0].shape().size()), {}};
  for (const Tensor& part : tensors) joining.sizes.push_back(part.dim() == tensors[0].dim() ? part.size(dim) : 0);
  return dispatch({kCat, tensors, std::move(joining)})[0];
}

Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim) {
  check(!tensors.empty(), "stack: the list of tensors is empty");
  std::vector<Tensor> slices;
  for (const Tensor& tensor : tensors) {
    check(tensor.shape() == tensors[0].shape(), "stack: shapes {} and {} differ", tensors[0].shape(), tensor.shape());
    slices.push_back(tensor.unsqueeze(dim));
  }
  return cat(slices, dim);
}

std::vector<Tensor> split_with_sizes(const Tensor& x, const std::vector<std::int64_t>& sizes, std::int64_t dim) {
  std::vector<Tensor> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(x.narrow(dim, start, size));
    start += size;
  }
  check(start == x.size(dim), "split: the sizes add up to {}, but dimension {} of shape {} has {}", start, dim,
        x.shape(), x.size(dim));
  return parts;
}

std::vector<Tensor> split(const Tensor& x, std::int64_t size, std::int64_t dim) {
  check(size > 0, "split: the size must be positive, not {}", size);
  std::vector<std::int64_t> sizes(std::max<std::int64_t>(ceil_div(x.size(dim), size), 1), size);
  sizes.back() = x.size(dim) - size * (std::ssize(sizes) - 1);
  return split_with_sizes(x, sizes, dim);
}

std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t dim) {
  check(chunks > 0, "chunk: the number of chunks must be positive, not {}", chunks);
  return x.size(dim) == 0 ? std::vector(chunks, x) : split(x, ceil_div(x.size(dim), chunks), dim);
}

std::vector<Tensor> unbind(const Tensor& x, std::int64_t dim) {
  std::vector<Tensor> entries(x.size(dim));
  for (std::int64_t i = 0; i < std::ssize(entries); ++i) entries[i] = x.select(dim, i);
  return entries;
}

}  // namespace wick
