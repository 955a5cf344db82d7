#include "train_setup.h"

#include <wick/classify.h>
#include <wick/early_stopping.h>
#include <wick/internal/check.h>
#include <wick/internal/json.h>
#include <wick/nn/models/convnet.h>
#include <wick/nn/models/yolo.h>
#include <wick/seeds.h>

#include "open_model.h"

namespace wick::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TrainSettings, model, data, seed, epochs, batch, patience, lr, head_boost, flip,
                                   halves_optimizer, syncs_norms, dtype)

namespace {

using Fit = ImagePreprocessing::Fit;

constexpr const char* kDefaultModel = "convnet";
constexpr std::int64_t kConvNetPhotoSide = 56;

std::optional<std::int64_t> requested_side(const Options& options) {
  if (!options.shape) return std::nullopt;
  const Shape& shape = *options.shape;
  check(shape.size() == 1 || shape[shape.size() - 2] == shape.back(), "train: images are square, unlike --shape {}",
        shape);
  return shape.back();
}

/// Trained weights keep their normalisation. Small grey images keep their size, whatever the model is used to.
ImagePreprocessing choose_preprocessing(const nn::Module& model, bool is_trained, const TrainData& data,
                                        const Options& options) {
  const auto* const own = model.attribute<ImagePreprocessing>(kPreprocessingAttribute);
  ImagePreprocessing steps = own != nullptr ? *own : ImagePreprocessing{};
  const auto channels = static_cast<std::size_t>(model.input_specs.at(0).shape[1]);
  check(channels == 1 || channels == 3, "train: the model takes {} channels, but pictures have 1 or 3", channels);
  if (data.native && !is_trained) steps = *data.native;
  if (data.native)
    std::tie(steps.fit, steps.resize, steps.crop) = std::tie(data.native->fit, data.native->resize, data.native->crop);
  if (!data.native && steps.fit == Fit::none) steps = steps.with_side(steps.crop);
  for (std::vector<double>* values : {&steps.mean, &steps.deviation}) values->resize(channels, values->front());
  const bool is_new_convnet = !is_trained && dynamic_cast<const nn::ConvNet*>(&model) != nullptr;
  if (const std::optional<std::int64_t> side = requested_side(options)) return steps.with_side(*side);
  return is_new_convnet && !data.native ? steps.with_side(kConvNetPhotoSide) : steps;
}

std::string data_folder(const std::string& given) {
  return std::filesystem::absolute(given).lexically_normal().string();
}

template <class T>
void check_agrees(std::string_view option, const std::optional<T>& given, const T& saved) {
  if (given && *given != saved)
    fail("cannot resume: the run has {} {}, not {}; leave it out, or start a new run with another --out", option, saved,
         *given);
}

}  // namespace

std::string TrainSettings::to_json() const {
  return nlohmann::json(*this).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

TrainSetup set_up_new_run(const Options& options) {
  const TrainOptions& given = options.train;
  TrainSetup setup;
  TrainSettings& settings = setup.settings;
  settings.model = options.model.empty() ? kDefaultModel : options.model;
  settings.seed = given.seed.value_or(0);
  setup.data = open_train_data(given.data.value_or(kFashionMnist), settings.seed);
  const TrainData& data = setup.data;
  settings.data = data_folder(given.data.value_or(kFashionMnist));

  init_seeds(settings.seed, /*deterministic=*/true);
  bool is_trained = false;
  if (settings.model == kDefaultModel && options.weights.empty()) {
    setup.model = std::make_shared<nn::ConvNet>(nn::ConvNetConfig{.in_channels = data.native ? 1 : 3});
  } else {
    const LoadedModel loaded =
        find_model(settings.model, {.weights = options.weights, .partial = true, .key = options.key});
    setup.model = loaded.module;
    is_trained = !loaded.has_seeded_weights;
  }
  const auto* const yolo = dynamic_cast<const nn::Yolo*>(setup.model.get());
  if (yolo != nullptr && yolo->task() != Task::classify)
    fail("train: trains classifiers, but the task of {} is {}", settings.model, to_string(yolo->task()));
  nn::Module& model = setup.model->requires_grad_();  // a stripped one is frozen
  const auto* const names = model.attribute<std::vector<std::string>>(kNamesAttribute);
  if (names == nullptr || *names != data.classes || classifier_of(model).weight.size(0) != std::ssize(data.classes)) {
    reset_classifier(model, data.classes);
    settings.head_boost = is_trained ? 10 : 1;
  }
  const ImagePreprocessing steps = choose_preprocessing(model, is_trained, data, options);
  const Size2 size = steps.fit == Fit::none ? data.native_size : Size2(steps.crop);
  model.input_specs[0].shape = {1, std::ssize(steps.mean), size.h, size.w};
  model.attributes[kPreprocessingAttribute] = steps;

  settings.epochs = given.epochs.value_or(data.native ? 3 : 10);
  settings.batch = given.batch.value_or(data.native ? 128 : 32);
  settings.patience = given.patience.value_or(EarlyStopping().patience);
  settings.lr = given.lr.value_or(is_trained ? 3e-4 : 3e-3);
  settings.halves_optimizer = given.halves_optimizer;
  settings.syncs_norms = given.syncs_norms;
  settings.flip = given.flip.value_or(data.can_flip);
  settings.dtype = to_string(options.dtype.value_or(DType::f32));
  return setup;
}

TrainSetup set_up_resumed_run(const Options& options, const Checkpoint& checkpoint) {
  const TrainOptions& given = options.train;
  check(checkpoint.contains("optimizer"),
        "cannot resume: the checkpoint has been stripped; fine-tune it in a new run instead");
  TrainSetup setup{.model = checkpoint.model()};
  TrainSettings& settings = setup.settings;
  try {
    parse_json(checkpoint.text("settings"), "cannot resume").get_to(settings);
  } catch (const nlohmann::json::exception& error) {
    fail("cannot resume: the checkpoint's settings are damaged: {}", reason_of(error));
  }
  check(settings.epochs > 0 && settings.epochs <= kMostEpochs && settings.batch > 1,
        "cannot resume: the checkpoint's settings are damaged");
  check_agrees("the model", options.model.empty() ? std::nullopt : std::optional(options.model), settings.model);
  check_agrees("--seed", given.seed, settings.seed);
  check_agrees("--batch", given.batch, settings.batch);
  check_agrees("--lr", given.lr, settings.lr);
  check_agrees("--flip", given.flip, settings.flip);
  check_agrees("--dtype", options.dtype, parse_dtype(settings.dtype));
  check_agrees("--shape", requested_side(options), setup.model->input_specs.at(0).shape.back());
  settings.epochs = given.epochs.value_or(settings.epochs);
  settings.patience = given.patience.value_or(settings.patience);
  init_seeds(settings.seed, /*deterministic=*/true);
  settings.halves_optimizer = settings.halves_optimizer || given.halves_optimizer;
  settings.syncs_norms = settings.syncs_norms || given.syncs_norms;
  if (given.data) settings.data = data_folder(*given.data);

  setup.data = open_train_data(settings.data, settings.seed);
  const auto* const names = setup.model->attribute<std::vector<std::string>>(kNamesAttribute);
  // As JSON, since that is how the names were saved.
  const auto saved_form = [](const auto& list) {
    return nlohmann::json(list).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  check(names != nullptr && saved_form(*names) == saved_form(setup.data.classes),
        "cannot resume: {} has other classes than the run", settings.data);
  check(setup.model->attribute<ImagePreprocessing>(kPreprocessingAttribute) != nullptr,
        "cannot resume: the checkpoint has no preprocessing");
  return setup;
}

}  // namespace wick::cli
