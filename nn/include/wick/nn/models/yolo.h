#pragma once

#include <wick/nn/block.h>

namespace wick {

enum class Task { classify, detect, segment, pose, obb };

/// "detect" and so on.
WICK_API std::string_view to_string(Task task);

/// How to read what a detector returns.
struct DetectorSpec {
  Task task = Task::detect;
  std::int64_t classes = 0;
  /// Its input's sides must be multiples of this.
  std::int64_t stride = 32;
  /// If set, it returns [batch, count, x1 y1 x2 y2 + score + class + extras], which need no NMS. Otherwise it returns
  /// [batch, x y width height + scores + extras, anchors]. Oriented boxes always come as x, y, width and height.
  bool end_to_end = false;
  /// The values of one keypoint: x, y and perhaps its visibility.
  std::int64_t keypoint_size = 3;
  /// If set, as for RT-DETR, pictures are stretched to fill the input, and a row's box is x, y, width and height from 0
  /// to 1.
  bool is_detr = false;
};

namespace nn {

struct YoloConfig {
  std::int64_t in_channels = 3;
  /// Unless given 80, but 1000 for a classifier and 1 for YOLOv8's pose.
  std::optional<std::int64_t> num_classes{};
  std::int64_t keypoints = 17;
  std::int64_t keypoint_size = 3;
};

/// A model of Ultralytics: a list of layers, each of which reads earlier ones. It takes RGB images with values from 0
/// to 1. In eval mode it returns predictions as `DetectorSpec` describes, with mask prototypes after them if it
/// segments, or else probabilities. In training it returns, by name, what Ultralytics' losses take, or else logits.
class WICK_API Yolo : public ModuleBase<Yolo> {
 public:
  /// The layers whose outputs a layer takes: one as a tensor, or several as a list. -1 is the one before it.
  struct Route {
    std::vector<std::int64_t> sources{-1};
    bool is_list = false;
  };

  /// "yolo11n", "yolov8s-seg" and the other `names()`, with new weights.
  explicit Yolo(std::string_view name, const YoloConfig& config = {});
  static std::vector<std::string> names();
  /// A model without layers.
  Yolo(Task task, const Shape& input_shape);
  void append(Child layer, Route route);

  TensorTree forward(const TensorTree& images) const;
  void members(Members& members) override { members.child("model", model); }
  void drop_training_parts() override;

  Task task() const { return task_; }
  const std::vector<Route>& routes() const { return routes_; }
  /// Not for a classifier.
  DetectorSpec detector_spec() const;
  /// Chooses between the two heads that YOLO26 has until it is fused.
  void set_end_to_end(bool on);
  /// How many predictions a head without NMS returns.
  std::int64_t max_det() const;
  void set_max_det(std::int64_t count);

  Sequential model;

 private:
  Block& head() const;
  TensorTree run_layers(TensorTree x) const;

  Task task_;
  std::vector<Route> routes_;
  std::vector<std::size_t> last_readers_;  ///< of each layer's output, by its position
};

}  // namespace nn
}  // namespace wick
