#include "copy.h"

#include <wick/dispatch.h>
#include <wick/internal/check.h>

namespace wick {

constinit const Op kCopy{
    .name = "copy",
    .infer = [](const OpCall& call) -> OutputSpecs {
      const auto& target = call.attributes_as<TensorSpec>();
      check(!call.inputs[0].device().is_meta() || target.device.is_meta(),
            "copy: a meta tensor has no data to copy to {}", target.device);
      return {target};
    },
    .pointwise = true,
};

Tensor scalar_tensor(Scalar value, DType dtype) {
  Tensor scalar(TensorSpec{.dtype = dtype, .device = Device::cpu(), .shape = {}, .strides = {}});
  if (dtype == DType::f64) {
    scalar.mutable_data<double>()[0] = value.as<double>();
  } else if (dtype == DType::f32) {
    scalar.mutable_data<float>()[0] = value.as<float>();
  } else if (dtype == DType::i64) {
    scalar.mutable_data<std::int64_t>()[0] = value.as<std::int64_t>();
  } else {
    scalar.mutable_data<bool>()[0] = value.as<bool>();
  }
  return scalar;
}

Tensor Tensor::to(Device device, DType dtype, MemoryFormat format) const {
  if (device == this->device() && dtype == this->dtype() &&
      (format == MemoryFormat::preserve || is_contiguous(format))) {
    return *this;
  }
  TensorSpec target = spec().packed(format);
  target.device = device;
  target.dtype = dtype;
  return call_op(kCopy, {*this}, target);
}

Tensor Tensor::clone(MemoryFormat format) const { return call_op(kCopy, {*this}, spec().packed(format)); }

const Tensor& Tensor::copy_(const Tensor& source) const {
  check(broadcast_shapes("copy_", shape(), source.shape()) == shape(),
        "copy_: a tensor of shape {} does not fit one of shape {}", source.shape(), shape());
  call_op_into(*this, kCopy, {source.shape() == shape() ? source : source.expand(shape())}, spec());
  return *this;
}

const Tensor& Tensor::fill_(Scalar value) const { return copy_(scalar_tensor(value, value.dtype())); }

}  // namespace wick
