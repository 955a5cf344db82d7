#include <wick/classify.h>
#include <wick/grad_mode.h>
#include <wick/internal/arithmetic.h>
#include <wick/internal/check.h>
#include <wick/nn/compiled.h>
#include <wick/ops.h>
#include <wick/parallel.h>
#include <wick/preprocess.h>

#include <cmath>

#include "detections.h"
#include "model_options.h"

namespace wick {
namespace {

constexpr std::int64_t kLargestInputSide = 16384;
constexpr std::int64_t kLargestFrameSide = 1 << 20;
constexpr std::int64_t kLargestPitch = std::int64_t{1} << 32;
constexpr std::int64_t kAcceleratorBatch = 16;

std::int64_t bytes_per_pixel(PixelFormat format) {
  return std::array{3, 3, 4, 4, 1}.at(static_cast<std::size_t>(format));
}

Tensor borrow(const std::uint8_t* data, Size2 size, std::int64_t pixel, std::int64_t pitch, Device device) {
  check(data != nullptr, "Frame: the pointer is null");
  check(std::min(size.h, size.w) > 0 && std::max(size.h, size.w) <= kLargestFrameSide,
        "Frame: the width and height must be from 1 to {}, not {} and {}", kLargestFrameSide, size.w, size.h);
  check(pitch == 0 || (pitch >= size.w * pixel && pitch <= kLargestPitch),
        "Frame: a row has {} bytes, so the pitch cannot be {}", size.w * pixel, pitch);
  return from_blob(const_cast<std::uint8_t*>(data),
                   {DType::u8, device, {size.h, size.w, pixel}, {pitch != 0 ? pitch : size.w * pixel, pixel, 1}});
}

std::optional<DetectorSpec> detector_spec_of(const nn::Module& model) {
  if (const auto* const spec = model.attribute<DetectorSpec>(kDetectorAttribute)) return *spec;
  const auto* const yolo = dynamic_cast<const nn::Yolo*>(&unwrap_model(model));
  return yolo != nullptr && yolo->task() != Task::classify ? std::optional(yolo->detector_spec()) : std::nullopt;
}

/// A head without NMS picks its own results. If it picks too few, a copy on the same weights picks more.
std::shared_ptr<nn::Module> with_room_for(std::int64_t results, const std::shared_ptr<nn::Module>& model) {
  const auto* const yolo = dynamic_cast<const nn::Yolo*>(&unwrap_model(*model));
  if (yolo == nullptr || results <= yolo->max_det()) return model;
  auto copy = model->clone([](const Tensor& tensor) { return tensor; });
  static_cast<nn::Yolo&>(unwrap_model(*copy)).set_max_det(results);
  return copy;
}

void check_options(const PredictorOptions& options, const std::optional<DetectorSpec>& detector) {
  check(options.conf >= 0 && options.conf <= 1 && options.iou >= 0 && options.iou <= 1,
        "Predictor: conf and iou must be from 0 to 1, not {} and {}", options.conf, options.iou);
  check(std::min({options.max_det, options.top, options.batch.value_or(1)}) > 0,
        "Predictor: max_det, top and batch must be positive");
  const Size2 size = options.imgsz.value_or(1);
  check(std::min(size.h, size.w) > 0 && std::max(size.h, size.w) <= kLargestInputSide,
        "Predictor: imgsz must be from 1 to {}, not {}", kLargestInputSide, size);
  check(detector || size.h == size.w, "Predictor: a classifier's imgsz is square, unlike {}", size);
  if (!detector) return;
  check(detector->stride > 0 && detector->classes > 0 && detector->keypoint_size >= 2,
        "Predictor: the model's DetectorSpec is incomplete");
  for (const std::int64_t index : options.classes)
    check(index >= 0 && index < detector->classes, "Predictor: there is no class {} among the model's {}", index,
          detector->classes);
}

Tensor rgb_on_host(const Frame& frame) {
  const Tensor pixels = frame.pixels().cpu();
  const auto [red, green, blue] = frame.channels();
  return blue == 2 ? pixels.slice(2, 0, 3)
                   : stack({pixels.select(2, red), pixels.select(2, green), pixels.select(2, blue)}, 2);
}

std::vector<Prediction> best_classes(const Tensor& outputs, Scoring scoring, std::int64_t count) {
  check(outputs.dim() == 1, "Predictor: the model returns {} for a frame, not a score for each class", outputs.shape());
  const Tensor logits = outputs.to(Device::cpu(), DType::f64);
  check(all(isfinite(logits)).item<bool>(),
        "Predictor: the model's logits are not finite; its weights are damaged, or overflow {}", outputs.dtype());
  const Tensor scores = scoring == Scoring::softmax   ? softmax(logits, 0)
                        : scoring == Scoring::sigmoid ? sigmoid(logits)
                                                      : logits;
  std::vector<Prediction> best;
  // Ranked by logit, since scores that have saturated tie.
  for (const std::int64_t index : topk(logits, std::min(count, logits.size(0))).indices.to_vector<std::int64_t>())
    best.push_back({.class_index = index, .score = scores[index].item<double>()});
  return best;
}

}  // namespace

Frame::Frame(const std::uint8_t* data, std::int64_t width, std::int64_t height, PixelFormat format, std::int64_t pitch,
             Device device)
    : Frame(borrow(data, {height, width}, bytes_per_pixel(format), pitch, device), format) {}

Frame::Frame(Tensor pixels, PixelFormat format) : pixels_(std::move(pixels)), format_(format) {
  check(pixels_.dtype() == DType::u8 && pixels_.dim() == 3 && pixels_.size(2) == bytes_per_pixel(format) &&
            pixels_.numel() > 0,
        "Frame: its format needs a u8 tensor of [H, W, {}], not {} of {}", bytes_per_pixel(format), pixels_.dtype(),
        pixels_.shape());
}

std::array<std::int64_t, 3> Frame::channels() const {
  if (format_ == PixelFormat::grey) return {0, 0, 0};
  const std::int64_t red = format_ == PixelFormat::bgr || format_ == PixelFormat::bgra ? 2 : 0;
  return {red, 1, 2 - red};
}

struct Predictor::Job {
  const Frame* frame;
  Letterbox placement;  ///< of a classifier, only the input's size
  std::vector<Prediction> results{};
};

Predictor::Predictor(std::shared_ptr<nn::Module> model, PredictorOptions options)
    : model_(std::move(model)), options_(std::move(options)) {
  check(model_ != nullptr, "Predictor: the model is a null pointer");
  check(!model_->is_training(), "Predictor: the model is in training mode; call eval() first");
  detector_ = detector_spec_of(*model_);
  check(detector_ || model_->attribute<ImagePreprocessing>(kPreprocessingAttribute) != nullptr,
        "the model does not say how to prepare an image, as a folder's preprocessor_config.json does");
  const nn::InputSpec spec = model_->input_specs.empty() ? nn::InputSpec{"", {1, 3, 640, 640}} : model_->input_specs[0];
  const Shape& usual = spec.shape;
  if (spec.is_fixed(2) && spec.is_fixed(3)) {
    check(
        options_.imgsz.value_or(Size2(usual[2], usual[3])) == Size2(usual[2], usual[3]),
        "Predictor: the model was exported for {} by {} pixels alone; leave out imgsz, or export it with dynamic sizes",
        usual[2], usual[3]);
    options_.rect = false;
  }
  if (spec.is_fixed(0)) options_.batch = fixed_batch_ = usual[0];
  if (detector_) {
    check(usual.size() == 4 && (usual[1] == 1 || usual[1] == 3),
          "Predictor: the model takes {}, not grey or RGB images", usual);
    channels_ = usual[1];
    options_.imgsz = options_.imgsz.value_or(Size2(usual[2], usual[3]));
  }
  check_options(options_, detector_);
  if (detector_)
    options_.imgsz = {round_up(options_.imgsz->h, detector_->stride), round_up(options_.imgsz->w, detector_->stride)};
  if (const auto* const names = model_->attribute<std::vector<std::string>>(kNamesAttribute)) names_ = *names;
  const TensorOptions input = input_options(*model_);
  device_ = input.device;
  dtype_ = input.dtype.value_or(DType::f32);
  options_.batch = options_.batch.value_or(device_.is_cpu() ? 1 : kAcceleratorBatch);
  if (detector_ && detector_->end_to_end) model_ = with_room_for(options_.max_det, model_);
  if (options_.compile && dynamic_cast<nn::Compiled*>(model_.get()) == nullptr)
    model_ = std::make_shared<nn::Compiled>(model_);
}

Predictor::Job Predictor::prepare(const Frame& frame) const {
  if (!detector_) {
    const bool keeps_size = !options_.imgsz && model_->attribute<ImagePreprocessing>(kPreprocessingAttribute)->fit ==
                                                   ImagePreprocessing::Fit::none;
    return {&frame, {.input = keeps_size ? frame.size() : Size2()}};
  }
  Job job{&frame, Letterbox::fit(frame.size(), *options_.imgsz,
                                 options_.rect ? std::optional(detector_->stride) : std::nullopt)};
  if (detector_->is_detr) job.placement = {*options_.imgsz, *options_.imgsz, 0};
  job.placement.channels = frame.channels();
  return job;
}

Tensor Predictor::input_for(const Job& job) const {
  if (!detector_) {
    const ImagePreprocessing& steps = *model_->attribute<ImagePreprocessing>(kPreprocessingAttribute);
    return preprocess(rgb_on_host(*job.frame), options_.imgsz ? steps.with_side(options_.imgsz->h) : steps)
        .to(device_, dtype_);
  }
  Tensor input = letterbox(job.frame->pixels().to(device_), job.placement).unsqueeze(0);
  if (channels_ == 1) input = sum(input * tensor({0.299, 0.587, 0.114}, device_).view({3, 1, 1}), 1, true);
  return input.to(dtype_);
}

Tensor Predictor::input_for(std::span<Job* const> jobs) const {
  std::vector<Tensor> inputs;
  for (const Job* job : jobs) inputs.push_back(input_for(*job));
  while (std::ssize(inputs) < fixed_batch_) inputs.push_back(inputs[0]);
  return inputs.size() == 1 ? inputs[0] : cat(inputs);
}

void Predictor::declare(Size2 frame) const {
  auto* const compiled = dynamic_cast<nn::Compiled*>(model_.get());
  const ThreadCount threads(options_.threads.value_or(get_num_threads()));
  const Frame black(zeros({frame.h, frame.w, 3}, {DType::u8, Device::cpu()}), PixelFormat::rgb);
  Job job = prepare(black);
  for (std::vector<Job*> batch{&job}; compiled != nullptr && std::ssize(batch) <= *options_.batch;
       batch.push_back(&job))
    compiled->declare(input_for(batch));
}

void Predictor::run(std::span<Job* const> jobs) const {
  const std::vector<Tensor> outputs = (*model_)(TensorTree(input_for(jobs))).leaves();
  check(!outputs.empty(), "Predictor: the model returns nothing");
  const auto* const scoring = model_->attribute<Scoring>(kScoringAttribute);
  for (std::int64_t i = 0; i < std::ssize(jobs); ++i) {
    Job& job = *jobs[i];
    job.results = detector_
                      ? read_detections({outputs[0][i], outputs.size() > 1 ? outputs[1][i] : Tensor(),
                                         job.frame->size(), job.placement},
                                        *detector_, options_)
                      : best_classes(outputs[0][i], scoring != nullptr ? *scoring : Scoring::softmax, options_.top);
    for (Prediction& result : job.results) {
      const bool is_named = result.class_index >= 0 && result.class_index < std::ssize(names_);
      result.label = is_named ? names_[result.class_index] : std::to_string(result.class_index);
    }
  }
}

std::vector<std::vector<Prediction>> Predictor::operator()(std::span<const Frame> frames) const {
  const InferenceMode inference;
  const ThreadCount threads(options_.threads.value_or(get_num_threads()));
  std::vector<Job> jobs;
  for (const Frame& frame : frames) jobs.push_back(prepare(frame));
  std::map<std::pair<std::int64_t, std::int64_t>, std::vector<Job*>> by_shape;
  for (Job& job : jobs) by_shape[{job.placement.input.h, job.placement.input.w}].push_back(&job);
  for (const auto& [shape, group] : by_shape) {
    for (std::int64_t first = 0; first < std::ssize(group); first += *options_.batch)
      run(std::span(group).subspan(first, std::min(*options_.batch, std::ssize(group) - first)));
  }
  std::vector<std::vector<Prediction>> results;
  results.reserve(jobs.size());
  for (Job& job : jobs) results.push_back(std::move(job.results));
  return results;
}

}  // namespace wick
