#include <wick/backward.h>
#include <wick/internal/check.h>
#include <wick/internal/indexing.h>
#include <wick/ops/factories.h>
#include <wick/ops/join.h>
#include <wick/ops/logic.h>
#include <wick/ops/reduction.h>

#include "checks.h"

namespace wick {
namespace {

void check_index_fits(const OpCall& call) {
  const auto& attributes = call.attributes_as<IndexAttributes>();
  const Shape& x = call.inputs[0].shape();
  const Shape& index = call.inputs[1].shape();
  bool fits = index.size() == x.size();
  for (std::size_t d = 0; fits && d < x.size(); ++d) fits = d == attributes.dim || index[d] <= x[d];
  check(fits, "{}: an index of shape {} does not fit a tensor of shape {} outside dimension {}", attributes.caller,
        index, x, attributes.dim);
  check(x[attributes.dim] > 0 || call.inputs[1].numel() == 0,
        "{}: dimension {} of shape {} is empty, so no {} is in range", attributes.caller, attributes.dim, x,
        attributes.noun);
}

IndexAttributes trusted(std::size_t dim, bool accumulate = false) {
  return {.dim = dim, .accumulate = accumulate, .trusted = true};
}

constinit const Op kGather{
    .name = "gather",
    .infer = [](const OpCall& call) -> OutputSpecs {
      check_index_fits(call);
      const TensorSpec& x = call.inputs[0].spec();
      const TensorSpec& index = call.inputs[1].spec();
      // Whole entries keep their layout, so that they are copied in runs.
      const Shape order = (index.is_expanded() ? x.packed() : index.packed(MemoryFormat::contiguous)).dim_order();
      return {TensorSpec::ordered(index.shape, order, x.dtype, common_device(call))};
    },
    .gradient =
        [](Backward& b) {
          const Tensor zeros = Tensor(b.input_spec(0).packed()).zero_();
          b.set(0, scatter(zeros, b.input(1), b.grad(), trusted(b.attributes_as<IndexAttributes>().dim, true), true));
        },
    .keeps = {.inputs = {1}},
};

constinit const Op kScatter{
    .name = "scatter",
    .infer = [](const OpCall& call) -> OutputSpecs {
      check_index_fits(call);
      TensorSpec spec = call.inputs[0].spec().packed();
      spec.device = common_device(call);
      return {spec};
    },
    .gradient =
        [](Backward& b) {
          const auto& attributes = b.attributes_as<IndexAttributes>();
          if (b.needs(0))
            b.set(0,
                  attributes.accumulate ? b.grad() : scatter(b.grad(), b.input(1), 0, trusted(attributes.dim), false));
          if (b.needs(2)) b.set(2, gather(b.grad(), b.input(1), trusted(attributes.dim)));
        },
    .keeps = {.inputs = {1}},
    .updates = {0},
};

/// The row-major positions at which a bool tensor holds; the attribute is their number.
constinit const Op kTruePositions{
    .name = "true_positions",
    .infer = [](const OpCall& call) -> OutputSpecs {
      return {TensorSpec::contiguous({call.attributes_as<std::int64_t>()}, DType::i64, call.inputs[0].device())};
    },
};

OpOutputs coordinates_from_positions(const OpCall& call) {
  const Tensor& mask = call.inputs[0];
  Tensor rest = call_op(kTruePositions, {mask}, call.attributes);
  if (mask.dim() == 0) return {empty({rest.numel(), 0}, {DType::i64, mask.device()})};
  std::vector<Tensor> coordinates(mask.shape().size());
  for (std::int64_t d = mask.dim() - 1; d > 0; --d) {
    const std::int64_t size = std::max<std::int64_t>(mask.size(d), 1);
    const Tensor quotient = floor_divide(rest, size);
    coordinates[d] = addcmul(rest, quotient, -size);
    rest = quotient;
  }
  coordinates[0] = rest;
  return {stack(coordinates, 1)};
}

/// The same with a row of coordinates for each.
constinit const Op kTrueCoordinates{
    .name = "true_coordinates",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const Tensor& mask = call.inputs[0];
      return {TensorSpec::contiguous({call.attributes_as<std::int64_t>(), mask.dim()}, DType::i64, mask.device())};
    },
    .decompose = coordinates_from_positions,
};

Tensor as_indices(const Tensor& index, const IndexAttributes& attributes) {
  check(!is_floating_point(index.dtype()) && index.dtype() != DType::boolean,
        "{}: each {} must be an integer, but the tensor holds {}; convert it with to()", attributes.caller,
        attributes.noun, index.dtype());
  return index.to(DType::i64);
}

IndexAttributes named(std::string_view caller, const Tensor& x, std::int64_t dim, bool accumulate = false) {
  return {wrap_dim(caller, dim, x.shape().size()), accumulate, caller};
}

/// The part of `source` that `index` covers, of the dtype of `x`.
Tensor fitted_source(const Tensor& x, const Tensor& index, const Operand& source, std::string_view caller) {
  Tensor values = source.as_tensor(x.dtype());
  if (values.dim() == 0) return values.to(x.device(), x.dtype()).expand(index.shape());
  check(values.dtype() == x.dtype(), "{}: the source is {} but the tensor is {}; convert one with to()", caller,
        values.dtype(), x.dtype());
  for (std::int64_t d = 0; d < index.dim(); ++d) {
    check(values.dim() == index.dim() && values.size(d) >= index.size(d),
          "{}: a source of shape {} does not cover an index of shape {}", caller, values.shape(), index.shape());
    if (values.size(d) > index.size(d)) values = values.slice(d, 0, index.size(d));
  }
  return values;
}

std::int64_t count_true(const Tensor& mask) { return sum(mask).item<std::int64_t>(); }

}  // namespace

void IndexAttributes::refuse(std::int64_t index, std::int64_t size) const {
  fail("{}: {} {} is out of range; it must be from 0 to {}", caller, noun, index, size - 1);
}

Tensor gather_found(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return gather(x, index, trusted(wrap_dim("gather", dim, x.shape().size())));
}

Tensor gather(const Tensor& x, const Tensor& index, const IndexAttributes& attributes) {
  if (x.dim() == 0) return gather(x.view({1}), index.flatten(), attributes).view(index.shape());
  return call_op(kGather, {x, as_indices(index, attributes)}, attributes);
}

Tensor scatter(const Tensor& x, const Tensor& index, const Operand& source, const IndexAttributes& attributes,
               bool in_place) {
  if (x.dim() == 0) return scatter(x.view({1}), index.flatten(), source, attributes, in_place).view({});
  const std::array inputs{x, as_indices(index, attributes), fitted_source(x, index, source, attributes.caller)};
  return dispatch({kScatter, inputs, attributes, {&x, in_place ? 1U : 0U}})[0];
}

Tensor along(const Tensor& index, const IndexAttributes& attributes, Shape shape) {
  check(index.dim() <= 1 && !shape.empty(),
        "{}: needs a vector of indices into a tensor that has dimensions, not {} into {}", attributes.caller,
        index.shape(), shape);
  Shape line = Shape::filled(shape.size(), 1);
  line[attributes.dim] = shape[attributes.dim] = index.numel();
  return as_indices(index, attributes).view(line).expand(shape);
}

Tensor gather(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return gather(x, index, named("gather", x, dim));
}

Tensor scatter(const Tensor& x, std::int64_t dim, const Tensor& index, const Operand& source) {
  return scatter(x, index, source, named("scatter", x, dim), false);
}

Tensor scatter_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Operand& source) {
  return scatter(x, index, source, named("scatter_add", x, dim, true), false);
}

const Tensor& scatter_(const Tensor& x, std::int64_t dim, const Tensor& index, const Operand& source) {
  scatter(x, index, source, named("scatter_", x, dim), true);
  return x;
}

const Tensor& scatter_add_(const Tensor& x, std::int64_t dim, const Tensor& index, const Operand& source) {
  scatter(x, index, source, named("scatter_add_", x, dim, true), true);
  return x;
}

Tensor index_select(const Tensor& x, std::int64_t dim, const Tensor& index) {
  const IndexAttributes attributes = named("index_select", x, dim);
  return gather(x, along(index, attributes, x.shape()), attributes);
}

Tensor index_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  const IndexAttributes attributes = named("index_add", x, dim, true);
  const Tensor spread = along(index, attributes, x.shape());
  check(source.shape() == spread.shape(), "index_add: the source has shape {}, but must have {}", source.shape(),
        spread.shape());
  return scatter(x, spread, source, attributes, false);
}

Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<std::int64_t> padding_idx) {
  check(weight.dim() == 2, "embedding: the weight has shape {}, but must be [rows, features]", weight.shape());
  const IndexAttributes attributes{.caller = "embedding"};
  Shape shape = indices.shape();
  shape.push_back(weight.size(1));
  Tensor rows = gather(weight, along(indices.flatten(), attributes, weight.shape()), attributes).view(shape);
  if (!padding_idx || !rows.requires_grad()) return rows;
  return where(indices.unsqueeze(-1) == *padding_idx + (*padding_idx < 0 ? weight.size(0) : 0), rows.detach(), rows);
}

Tensor one_hot(const Tensor& labels, std::int64_t num_classes) {
  const IndexAttributes attributes{.dim = labels.shape().size(), .caller = "one_hot", .noun = "label"};
  Shape shape = labels.shape();
  shape.push_back(num_classes >= 0 ? num_classes : amax(as_indices(labels, attributes)).item<std::int64_t>() + 1);
  return scatter(zeros({}, {DType::i64, labels.device()}).expand(shape), labels.unsqueeze(-1), 1, attributes, false);
}

Tensor nonzero(const Tensor& x) {
  const Tensor mask = x.detach().to(DType::boolean);
  return call_op(kTrueCoordinates, {mask}, count_true(mask));
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  check(mask.dtype() == DType::boolean, "masked_select: the mask holds {}, not bool", mask.dtype());
  const Shape shape = broadcast_shapes("masked_select", x.shape(), mask.shape());
  const Tensor whole = mask.expand(shape);
  return index_select(x.expand(shape).flatten(), 0, call_op(kTruePositions, {whole}, count_true(whole)));
}

}  // namespace wick
