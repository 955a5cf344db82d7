#include "detections.h"

#include <wick/internal/check.h>
#include <wick/internal/resample.h>
#include <wick/ops.h>

#include <cmath>

namespace wick {
namespace {

/// The best candidates that enter NMS, as in Ultralytics.
constexpr std::int64_t kMostCandidates = 30'000;
/// A kept row has a box, a score and a class, and then the extras.
constexpr std::int64_t kScore = 4;
constexpr std::int64_t kClass = 5;
constexpr std::int64_t kExtras = 6;

/// NaN passes, so that it is noticed.
Tensor rows_above(const Tensor& rows, const Tensor& scores, double conf) {
  return index_select(rows, 0, nonzero(~(scores <= conf)).select(1, 0));
}

Tensor rows_of_classes(const Tensor& rows, const std::vector<std::int64_t>& classes) {
  if (classes.empty()) return rows;
  return rows[any(rows.narrow(1, kClass, 1) == tensor(classes, {DType::f32, rows.device()}), 1)];
}

Tensor suppressed(Tensor rows, const DetectorSpec& spec, const PredictorOptions& options) {
  if (rows.size(0) > kMostCandidates)
    rows = index_select(rows, 0, topk(rows.select(1, kScore), kMostCandidates).indices);
  const Tensor boxes = spec.task == Task::obb ? cat({rows.slice(1, 0, 4), rows.slice(1, -1)}, 1) : rows.slice(1, 0, 4);
  const Tensor classes = options.agnostic_nms ? Tensor() : rows.select(1, kClass);
  return index_select(rows, 0, nms(boxes, rows.select(1, kScore), classes, {options.iou, options.max_det}));
}

/// From [box + scores + extras, anchors].
Tensor keep_with_nms(const Tensor& predictions, const DetectorSpec& spec, const PredictorOptions& options) {
  const Tensor anchors = predictions.t();
  const Tensor rows = rows_above(anchors, amax(anchors.narrow(1, 4, spec.classes), 1), options.conf).to(DType::f32);
  const auto [scores, classes] = max(rows.narrow(1, 4, spec.classes), 1, true);
  const Tensor middle = rows.slice(1, 0, 2);
  const Tensor reach = rows.slice(1, 2, 4) / 2;
  const Tensor boxes = spec.task == Task::obb ? rows.slice(1, 0, 4) : cat({middle - reach, middle + reach}, 1);
  const Tensor candidates = cat({boxes, scores, classes.to(DType::f32), rows.slice(1, 4 + spec.classes)}, 1);
  return suppressed(rows_of_classes(candidates, options.classes), spec, options);
}

/// From [count, box + score + class + extras], best first.
Tensor keep_without_nms(const Tensor& predictions, const DetectorSpec& spec, const PredictorOptions& options) {
  const Tensor rows = rows_of_classes(
      rows_above(predictions, predictions.select(1, kScore), options.conf).to(DType::f32), options.classes);
  // An anchor can come once for each class, with the same box.
  constexpr double same_box = 0.999;
  return options.agnostic_nms
             ? suppressed(rows, spec, {.iou = same_box, .max_det = options.max_det, .agnostic_nms = true})
             : rows.slice(0, 0, options.max_det);
}

/// From rows whose box is x, y, width and height as shares of the input.
Tensor in_pixels(const Tensor& predictions, Size2 input) {
  const Tensor rows = predictions.to(DType::f32);
  check(rows.size(1) == kExtras && equal(rows.select(1, kClass), round(rows.select(1, kClass))),
        "Predictor: this RT-DETR returns a score for each class, as older exports do; export it again");
  const Tensor sides = tensor({input.w, input.h}, {DType::f32, rows.device()});
  const Tensor reach = rows.slice(1, 2, 4) / 2;
  return cat({(rows.slice(1, 0, 2) - reach) * sides, (rows.slice(1, 0, 2) + reach) * sides, rows.slice(1, kScore)}, 1);
}

/// One axis of a frame in the network's input.
struct Axis {
  Axis(const RawDetections& raw, std::int64_t Size2::*side)
      : size(static_cast<double>(raw.frame.*side)),
        gain(static_cast<double>(raw.placement.resized.*side) / size),
        margin(static_cast<double>(raw.placement.corner.*side)),
        whole(static_cast<double>(raw.placement.input.*side)) {}

  double to_frame(double position) const { return (position - margin) / gain; }
  double within(double position) const { return std::clamp(position, 0.0, size); }

  /// Bilinear weights, from a map of `cells` that covers the input to the frame's pixels from `first` up to `end`.
  Resampling from_map(std::int64_t cells, std::int64_t first, std::int64_t end) const {
    Resampling matrix{.source_size = cells};
    for (std::int64_t pixel = first; pixel < end; ++pixel) {
      const double position =
          ((static_cast<double>(pixel) + 0.5) * gain + margin) * static_cast<double>(cells) / whole - 0.5;
      const double before = std::floor(position);
      for (const double cell : {before, before + 1}) {
        matrix.sources.push_back(std::clamp<std::int64_t>(static_cast<std::int64_t>(cell), 0, cells - 1));
        matrix.weights.push_back(1 - std::abs(position - cell));
      }
      matrix.starts.push_back(std::ssize(matrix.sources));
    }
    return matrix;
  }

  double size, gain, margin, whole;
};

/// None if it has no pixel.
std::optional<Mask> mask_within(const Box& box, const Tensor& logits, const Axis& x, const Axis& y) {
  const auto edge = [](double position) { return static_cast<std::int64_t>(std::ceil(position)); };
  if (edge(box.x2) <= edge(box.x1) || edge(box.y2) <= edge(box.y1)) return std::nullopt;
  const Tensor columns = resample(logits, 1, x.from_map(logits.size(1), edge(box.x1), edge(box.x2)));
  Tensor pixels = resample(columns.contiguous(), 0, y.from_map(logits.size(0), edge(box.y1), edge(box.y2))) > 0;
  if (!any(pixels).item<bool>()) return std::nullopt;
  return Mask{edge(box.x1), edge(box.y1), std::move(pixels)};
}

Prediction read_row(std::span<const double> row, const DetectorSpec& spec, const Axis& x, const Axis& y) {
  Prediction result{.class_index = static_cast<std::int64_t>(row[kClass]), .score = row[kScore]};
  Box box{x.to_frame(row[0]), y.to_frame(row[1]), x.to_frame(row[2]), y.to_frame(row[3])};
  if (spec.task == Task::obb) {
    result.oriented_box = {box.x1, box.y1, row[2] / x.gain, row[3] / y.gain, row.back()};
    box = {box.x1, box.y1, box.x1, box.y1};
    for (const Keypoint& corner : result.oriented_box->corners())
      box = {std::min(box.x1, corner.x), std::min(box.y1, corner.y), std::max(box.x2, corner.x),
             std::max(box.y2, corner.y)};
  }
  result.box = {x.within(box.x1), y.within(box.y1), x.within(box.x2), y.within(box.y2)};
  for (std::size_t i = kExtras; spec.task == Task::pose && i + spec.keypoint_size <= row.size();
       i += spec.keypoint_size)
    result.keypoints.push_back(
        {x.within(x.to_frame(row[i])), y.within(y.to_frame(row[i + 1])), spec.keypoint_size > 2 ? row[i + 2] : 1});
  return result;
}

}  // namespace

std::array<Keypoint, 4> OrientedBox::corners() const {
  const auto corner = [&](double along, double across) {
    return Keypoint{x + along * std::cos(angle) - across * std::sin(angle),
                    y + along * std::sin(angle) + across * std::cos(angle)};
  };
  return {corner(width / 2, height / 2), corner(width / 2, -height / 2), corner(-width / 2, -height / 2),
          corner(-width / 2, height / 2)};
}

std::vector<Prediction> read_detections(const RawDetections& raw, const DetectorSpec& spec,
                                        const PredictorOptions& options) {
  const Tensor& all = raw.predictions;
  const std::int64_t extras = spec.task == Task::detect ? 0 : 1;
  check(
      all.dim() == 2 && (spec.end_to_end ? all.size(1) >= kExtras + extras : all.size(0) >= 4 + spec.classes + extras),
      "Predictor: the model returns {} for a frame, which are not the predictions of its task, {}, for {} classes",
      all.shape(), to_string(spec.task), spec.classes);
  const Tensor rows = spec.end_to_end
                          ? keep_without_nms(spec.is_detr ? in_pixels(all, raw.placement.input) : all, spec, options)
                          : keep_with_nms(all, spec, options);
  const std::vector<double> values = rows.to_vector<double>();
  check(std::all_of(values.begin(), values.end(), [](double value) { return std::isfinite(value); }),
        "Predictor: the model's results are not finite; its weights are damaged, or overflow their dtype");
  if (values.empty()) return {};

  Tensor mask_logits;
  if (spec.task == Task::segment) {
    check(raw.prototypes.defined() && raw.prototypes.dim() == 3,
          "Predictor: the model segments, but returns no prototypes");
    mask_logits = linear(raw.prototypes.permute({1, 2, 0}).to(DType::f32), rows.slice(1, kExtras));
  }
  const Axis x(raw, &Size2::w);
  const Axis y(raw, &Size2::h);
  std::vector<Prediction> results;
  for (std::int64_t i = 0; i < rows.size(0); ++i) {
    Prediction result = read_row(std::span(values).subspan(i * rows.size(1), rows.size(1)), spec, x, y);
    if (mask_logits.defined()) result.mask = mask_within(*result.box, mask_logits.select(2, i), x, y);
    if (!mask_logits.defined() || result.mask) results.push_back(std::move(result));
  }
  return results;
}

}  // namespace wick
