#pragma once

#include <wick/nn/models/onnx.h>

namespace wick {

/// The module, with what Ultralytics' metadata say of its task, classes and input.
std::shared_ptr<nn::OnnxModel> build_onnx(onnx::Model source);

/// The graph without its weights, as text for a checkpoint, and the model that such a text describes.
std::string describe_onnx(const nn::OnnxModel& model);
std::shared_ptr<nn::OnnxModel> rebuild_onnx(std::string_view description);

}  // namespace wick
