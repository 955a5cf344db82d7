#pragma once

#include <wick/nn/models/yolo.h>
#include <wick/ops/window.h>

namespace wick {

/// The bytes of a pixel, in the order in which they lie. OpenCV's is `bgr`.
enum class PixelFormat { rgb, bgr, rgba, bgra, grey };

/// A picture in memory that the caller owns, and leaves alone until the call returns.
class WICK_API Frame {
 public:
  /// `pitch` is the bytes from one row to the next; 0 means that they lie side by side.
  Frame(const std::uint8_t* data, std::int64_t width, std::int64_t height, PixelFormat format, std::int64_t pitch = 0,
        Device device = Device::cpu());
  /// A u8 tensor of [H, W, C], on any device.
  Frame(Tensor pixels, PixelFormat format);

  const Tensor& pixels() const { return pixels_; }
  Size2 size() const { return {pixels_.size(0), pixels_.size(1)}; }
  /// The channels that give red, green and blue.
  std::array<std::int64_t, 3> channels() const;

 private:
  Tensor pixels_;
  PixelFormat format_;
};

// All positions are in the frame's pixels, from its top left corner.

struct Box {
  double x1 = 0, y1 = 0, x2 = 0, y2 = 0;
};

struct Keypoint {
  double x = 0, y = 0;
  double score = 1;  ///< of being visible, if the model says
};

struct WICK_API OrientedBox {
  double x = 0, y = 0;  ///< its middle
  double width = 0, height = 0;
  double angle = 0;  ///< in radians, clockwise
  std::array<Keypoint, 4> corners() const;
};

/// The pixels of an object, within its box.
struct Mask {
  std::int64_t left = 0, top = 0;
  Tensor pixels;  ///< bool, of [height, width], on the model's device
};

struct Prediction {
  std::int64_t class_index = 0;
  std::string label;  ///< the index, if the model has no name for it
  double score = 0;
  /// From any detector. It ends at the frame's edges.
  std::optional<Box> box{};
  std::optional<OrientedBox> oriented_box{};
  std::vector<Keypoint> keypoints{};
  std::optional<Mask> mask{};
};

/// The defaults are Ultralytics'.
struct PredictorOptions {
  double conf = 0.25;  ///< detections need a higher score
  double iou = 0.7;    ///< and may not overlap a better one by more
  std::int64_t max_det = 300;
  bool agnostic_nms = false;            ///< whether boxes of different classes suppress each other
  std::vector<std::int64_t> classes{};  ///< those to detect; all if empty
  /// The network's input; by default the size that it was trained at. A detector's is rounded up to its stride.
  std::optional<Size2> imgsz{};
  /// Whether a detector's input is cut down to the frame's proportions. If not, all frames share one shape.
  bool rect = true;
  std::int64_t top = 5;  ///< the classes that a classifier reports
  /// Frames of one input shape run together, up to this many; by default 1 on the CPU and 16 elsewhere.
  std::optional<std::int64_t> batch{};
  bool compile = true;
  /// Of each call; by default, the calling thread's `get_num_threads()`.
  std::optional<int> threads{};
};

/// For a detector of your own, a `DetectorSpec`. A model that has none and is no `nn::Yolo` is taken for a classifier.
inline constexpr const char* kDetectorAttribute = "detector";

/// From pictures to labelled results, best first, on the model's device. Any number of threads may call one at once.
/// A frame's results do not depend on what others come with it.
class WICK_API Predictor {
 public:
  /// The model must be in eval mode. It is shared, not copied.
  explicit Predictor(std::shared_ptr<nn::Module> model, PredictorOptions options = {});

  std::vector<Prediction> operator()(const Frame& frame) const { return std::move((*this)({&frame, 1})[0]); }
  std::vector<std::vector<Prediction>> operator()(std::span<const Frame> frames) const;

  /// Builds the plans for frames of this size now, for each batch, and keeps them however many other sizes come.
  void declare(Size2 frame) const;

  Task task() const { return detector_ ? detector_->task : Task::classify; }
  const std::vector<std::string>& names() const { return names_; }
  /// With the model's defaults filled in.
  const PredictorOptions& options() const { return options_; }

 private:
  struct Job;
  Job prepare(const Frame& frame) const;
  Tensor input_for(const Job& job) const;
  Tensor input_for(std::span<Job* const> jobs) const;
  void run(std::span<Job* const> jobs) const;

  std::shared_ptr<nn::Module> model_;
  PredictorOptions options_;
  std::optional<DetectorSpec> detector_;
  std::vector<std::string> names_;
  Device device_;
  DType dtype_ = DType::f32;
  std::int64_t fixed_batch_ = 0;
  std::int64_t channels_ = 3;
};

}  // namespace wick
