#include <wick/dispatch.h>
#include <wick/internal/check.h>
#include <wick/ops/join.h>

namespace wick {
namespace {

OutputSpecs infer_cat(const OpCall& call) {
  const TensorSpec& first = call.inputs[0].spec();
  const auto dim = call.attributes_as<std::size_t>();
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

OpOutputs decompose_cat(const OpCall& call) {
  const TensorSpec spec = infer_cat(call)[0];
  bool has_data = true;
  for (const Tensor& part : call.inputs) has_data = has_data && part.has_data();
  const Tensor joined = has_data ? Tensor(spec) : Tensor::placeholder(spec);
  const auto dim = static_cast<std::int64_t>(call.attributes_as<std::size_t>());
  std::int64_t start = 0;
  for (const Tensor& part : call.inputs) {
    joined.slice(dim, start, start + part.size(dim)).copy_(part);
    start += part.size(dim);
  }
  return {joined};
}

constinit const Op kCat{.name = "cat", .infer = infer_cat, .decompose = decompose_cat};

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim) {
  check(!tensors.empty(), "cat: the list of tensors is empty");
  check(tensors[0].dim() > 0, "cat: scalars cannot be joined; use stack()");
  return dispatch({kCat, tensors, wrap_dim("cat", dim, tensors[0].shape().size())})[0];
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

}  // namespace wick
