#include <fmt/format.h>
#include <wick/file.h>
#include <wick/internal/check.h>
#include <wick/wick.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "interruption.h"
#include "progress_bar.h"
#include "ranks.h"
#include "run_folder.h"
#include "train_setup.h"

namespace wick::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr double kWeightDecay = 0.05;
constexpr double kLabelSmoothing = 0.05;

/// The columns of the history, which has a row for each finished epoch.
constexpr std::array kColumns{"train_loss", "train_top1", "val_loss", "val_top1", "lr"};
constexpr std::int64_t kTop1Column = 3;

/// Sums over the batches of an epoch.
struct Tally {
  double loss = 0;
  double correct = 0;
  double samples = 0;

  void add(const Tensor& mean_loss, const Tensor& logits, const Tensor& labels) {
    const auto count = static_cast<double>(labels.size(0));
    loss += mean_loss.item<double>() * count;
    correct += sum(argmax(logits, 1) == labels).item<double>();
    samples += count;
  }

  void add(const Tally& other) { *this = {loss + other.loss, correct + other.correct, samples + other.samples}; }

  Tally of_all(const Ranks& ranks) const {
    const std::vector<double> sums = ranks.add_up({loss, correct, samples});
    return {sums[0], sums[1], sums[2]};
  }

  double mean_loss() const { return loss / std::max(samples, 1.0); }
  double top1() const { return correct / std::max(samples, 1.0); }

  NamedTensors state_dict() const { return {{"sums", tensor(std::vector{loss, correct, samples})}}; }
  void load_state_dict(const NamedTensors& state) {
    const Tensor& sums = state.at("sums");
    *this = {sums[0].item<double>(), sums[1].item<double>(), sums[2].item<double>()};
  }
};

/// Biases and norms do not decay, and the head has a rate of its own.
optim::AdamW make_optimizer(nn::Module& model, const TrainSettings& settings) {
  const std::vector<Tensor> head = classifier_of(model).parameters();
  std::array<std::vector<Tensor>, 2> by_decay;
  for (const Tensor& parameter : model.parameters()) {
    const auto is_same = [&](const Tensor& other) { return other.identity() == parameter.identity(); };
    if (std::none_of(head.begin(), head.end(), is_same)) by_decay[parameter.dim() > 1 ? 1 : 0].push_back(parameter);
  }
  optim::AdamW optimizer(by_decay[1], {.lr = settings.lr, .weight_decay = kWeightDecay});
  optimizer.add_param_group(by_decay[0], {.lr = settings.lr, .weight_decay = 0});
  optimizer.add_param_group(head, {.lr = settings.lr * settings.head_boost, .weight_decay = 0});
  return optimizer;
}

/// Rises for a tenth of the run, and falls along a cosine.
optim::LRScheduler make_schedule(optim::Optimizer& optimizer, std::int64_t steps) {
  const std::int64_t rising = steps / 10;
  return optim::LambdaLR(optimizer, one_cycle(1, 0, static_cast<double>(steps - rising)),
                         {.steps = rising, .start_factor = 0.1});
}

/// All ranks keep the same state and take the same decisions. Only the leader has a folder.
class Trainer {
 public:
  Trainer(const Options& options, const Ranks& ranks, const std::optional<RunFolder>& folder, TrainSetup setup)
      : options_(options),
        ranks_(ranks),
        folder_(folder),
        setup_(std::move(setup)),
        device_(ranks.device()),
        dtype_(parse_dtype(setup_.settings.dtype)),
        model_(setup_.model->to(device_, promote_types(dtype_, DType::f32))),
        spread_(ranks.spread(setup_.model)),
        batches_(make_loader(true)),
        validation_(make_loader(false)),
        optimizer_(make_optimizer(model_, setup_.settings)),
        schedule_(make_schedule(optimizer_, setup_.settings.epochs * batches_.size())),
        scaler_({.enabled = dtype_ == DType::f16}),
        average_(model_),
        stopper_(setup_.settings.patience) {
    if (setup_.settings.syncs_norms) nn::convert_sync_batchnorm(model_);
    check(!ranks.leaves_one_alone(setup_.settings.batch), "a --batch of {} leaves one image alone on the last device",
          setup_.settings.batch);
    check(setup_.settings.batch >= 2 * ranks.parts(),
          "a --batch of {} leaves fewer than 2 images for each of {} devices", setup_.settings.batch, ranks.parts());
  }

  void restore(const Checkpoint& checkpoint) {
    for_each_part([&](const char* name, auto& part) { checkpoint.restore(name, part); });
    history_ = checkpoint.tensor("history");
    check(history_.shape() == Shape{batches_.epoch(), std::ssize(kColumns)},
          "cannot resume: the checkpoint's history is damaged");
    write_results();
  }

  void run() {
    const Interruption catching;
    save();
    while (batches_.epoch() < setup_.settings.epochs && !has_stalled()) run_epoch();
    if (batches_.epoch() == setup_.settings.epochs || !folder_) return;
    fmt::print(stderr, "stopped early: epoch {} has not been beaten in {} epochs; --resume --patience 0 goes on\n",
               stopper_.best_epoch, batches_.epoch() - stopper_.best_epoch);
  }

  void report() const {
    const Tensor scores = history_.select(1, kTop1Column);
    const auto best = amax(scores).item<double>();
    if (!options_.json)
      return fmt::print("top-1 accuracy {:.2f}%: {}\n", 100 * best, printable(folder_->best().string()));
    print_json({{"top1", best},
                {"last_top1", scores[-1].item<double>()},
                {"epochs", scores.size(0)},
                {"best", folder_->best().string()},
                {"last", folder_->last().string()},
                {"results", folder_->results().string()}});
  }

 private:
  /// Asked anew, and not remembered, since a resumed run may have another patience.
  bool has_stalled() {
    return history_.size(0) > 0 && stopper_(history_.size(0), history_[-1][kTop1Column].item<double>());
  }

  data::DataLoader make_loader(bool trains) const {
    const auto& [settings, data, model] = setup_;
    const auto& steps = *model->attribute<ImagePreprocessing>(kPreprocessingAttribute);
    return data::DataLoader(
        trains ? data.train : data.validation,
        {.batch_size = settings.batch,
         .shuffle = trains,
         .seed = settings.seed,
         .workers = options_.train.workers.value_or(data.native ? 1 : std::clamp(get_num_threads() / 2, 1, 8)),
         .transform = trains ? training_transform(data, steps, settings.flip) : evaluation_transform(data, steps),
         .sampler = data::DistributedSampler{.pads = trains, .splits_batches = true}});
  }

  template <class Visit>
  void for_each_part(const Visit& visit) {
    visit("model", model_);
    visit("ema", average_);
    visit("stopper", stopper_);
    visit("optimizer", optimizer_);
    visit("schedule", schedule_);
    visit("scaler", scaler_);
    visit("generator", default_generator());
    visit("loader", batches_);
    visit("tally", tally_);
  }

  /// Nothing in the file depends on the clock, so a resumed run ends with the very bytes of an unbroken one.
  void save() {
    if (!folder_) return;
    Checkpoint checkpoint;
    for_each_part([&](const char* name, const auto& part) { checkpoint.put(name, part); });
    if (setup_.settings.halves_optimizer)
      checkpoint.put("optimizer", convert_optimizer_state_dict_to_fp16(optimizer_.state_dict()));
    checkpoint.put("history", history_);
    checkpoint.put("settings", setup_.settings.to_json());
    checkpoint.save(folder_->last());
    last_save_ = Clock::now();
  }

  void write_results() const {
    if (!folder_) return;
    std::string text = fmt::format("epoch,{}\n", fmt::join(kColumns, ","));
    for (std::int64_t row = 0; row < history_.size(0); ++row)
      text += fmt::format("{},{:.6g}\n", row + 1, fmt::join(history_[row].to_vector<double>(), ","));
    AtomicFile file(folder_->results());
    file.write(text);
    file.commit();
  }

  bool is_interrupted() const { return ranks_.add_up({Interruption::is_requested() ? 1.0 : 0.0})[0] > 0; }

  /// The first rank to fail ends the job, so all wait for the leader's checkpoint.
  [[noreturn]] void stop() const {
    fail("interrupted; go on with: wick train --resume --out {}",
         ranks_.share(folder_ ? folder_->path().string() : ""));
  }

  Tensor logits_of(nn::Module& model, const Tensor& images) const {
    const Autocast mixed(device_, dtype_, size_of(dtype_) == 2);
    return model(images.to(device_, promote_types(dtype_, DType::f32))).to(promote_types(dtype_, DType::f32));
  }

  void step(const Tensor& images, const Tensor& labels) {
    const distributed::ProcessGroup& group = ranks_.group();
    const auto own = static_cast<double>(images.size(0));
    const std::vector<double> sums = ranks_.add_up({own, ranks_.leaves_one_alone(images.size(0)) ? 1.0 : 0.0});
    if (sums[1] > 0) return;  // a batch norm cannot learn from one sample

    // A checkpoint has the leader's generator; the others' follow from the step.
    const std::int64_t number = batches_.epoch() * batches_.size() + batches_.position();
    Generator ranks_own(setup_.settings.seed + (number * group.world_size() + group.rank()) * 0xbf58476d1ce4e5b9U);
    const DefaultGenerator numbers(ranks_.leads() ? default_generator() : ranks_own);
    const Tensor logits = logits_of(*spread_, images);
    const Tensor loss = cross_entropy(logits, labels, {.label_smoothing = kLabelSmoothing});
    // Each sample counts the same, however unevenly the ranks share the batch.
    scaler_.scale(loss * (own * group.world_size() / sums[0])).backward();
    Tally batch;
    batch.add(loss, logits, labels);
    batch = batch.of_all(ranks_);
    check(std::isfinite(batch.loss), "the loss is {} in epoch {}; start a new run with a lower --lr", batch.loss,
          batches_.epoch() + 1);
    tally_.add(batch);
    if (scaler_.step(optimizer_)) average_.update(model_);
    scaler_.update();
    optimizer_.zero_grad();
  }

  Tally validate() {
    const InferenceMode inference;
    nn::Compiled compiled(average_.ema);
    const auto* const scoring = compiled.attribute<Scoring>(kScoringAttribute);
    const bool gives_probabilities = scoring != nullptr && *scoring == Scoring::probabilities;
    Tally tally;
    for (const TensorTree& batch : validation_) {
      if (Interruption::is_requested()) break;
      const Tensor labels = batch[1].tensor().to(device_);
      const Tensor outputs = logits_of(compiled, batch[0].tensor());
      const Tensor logits = gives_probabilities ? log(clamp(outputs, 1e-30)) : outputs;
      tally.add(cross_entropy(logits, labels), logits, labels);
    }
    if (is_interrupted()) stop();
    return tally.of_all(ranks_);
  }

  void run_epoch() {
    const Clock::time_point start = Clock::now();
    ProgressBar bar(fmt::format("epoch {}/{}", batches_.epoch() + 1, setup_.settings.epochs), ranks_.leads());
    model_.train();
    for (const TensorTree& batch : batches_) {
      const auto [images, labels] = batch.unpack<2>();
      step(images, labels.to(device_));
      schedule_.step();
      bar.update(static_cast<double>(batches_.position()) / static_cast<double>(batches_.size()),
                 fmt::format("{}/{}  loss {:.4f}", batches_.position(), batches_.size(), tally_.mean_loss()));
      const bool is_due = std::chrono::duration<double>(Clock::now() - last_save_).count() >= options_.train.save_every;
      const bool stops = is_interrupted();
      if (is_due || stops) save();
      if (stops) stop();
    }
    const Tally trained = std::exchange(tally_, {});
    const Tally validated = validate();
    record(trained, validated);
    bar.finish(fmt::format("loss {:.4f}  val top-1 {:.2f}%  {:.1f} s", trained.mean_loss(), 100 * validated.top1(),
                           std::chrono::duration<double>(Clock::now() - start).count()));
  }

  /// The last checkpoint is written after the best, so a run that is killed in between repeats both.
  void record(const Tally& trained, const Tally& validated) {
    const std::vector row{trained.mean_loss(), trained.top1(), validated.mean_loss(), validated.top1(),
                          optimizer_.lr(0)};
    history_ = cat({history_, tensor(row).unsqueeze(0)});
    stopper_(history_.size(0), validated.top1());
    if (folder_ && validated.top1() == stopper_.best_fitness) {  // of equals, the later has trained for longer
      Checkpoint best;
      best.put("ema", average_);
      best.strip();
      best.put("best_epoch", history_.size(0));
      best.put("top1", validated.top1());
      best.save(folder_->best());
    }
    save();
    write_results();
  }

  const Options& options_;
  const Ranks& ranks_;
  const std::optional<RunFolder>& folder_;
  TrainSetup setup_;
  Device device_;
  DType dtype_;
  nn::Module& model_;
  std::shared_ptr<nn::Module> spread_;
  data::DataLoader batches_;
  data::DataLoader validation_;
  optim::AdamW optimizer_;
  optim::LRScheduler schedule_;
  GradScaler scaler_;
  ModelEMA average_;
  EarlyStopping stopper_;
  Tally tally_;
  Tensor history_ = empty({0, std::ssize(kColumns)}, DType::f64);
  Clock::time_point last_save_;
};

/// Only the leader reads the file, so the ranks need no folder in common.
std::optional<Checkpoint> last_checkpoint(const Ranks& ranks, const std::optional<RunFolder>& folder, bool resumes) {
  const bool exists = folder && std::filesystem::exists(folder->last());
  if (folder && resumes && !exists)
    report("warning", fmt::format("{} does not exist, so this is a new run", folder->last().string()));
  const std::string source = ranks.share(exists ? folder->last().string() : "");
  if (source.empty()) return std::nullopt;
  return Checkpoint::from(parse_safetensors(ranks.share(exists ? MappedFile(source).text() : ""), source), source);
}

/// A host's first rank downloads the model, and the others find it in the cache. They would repeat its warnings.
TrainSetup set_up(const Options& options, const Ranks& ranks, const std::optional<Checkpoint>& saved) {
  const LogSink sink = set_log_sink(nullptr);
  if (ranks.leads()) set_log_sink(sink);
  const auto first = torch_distributed_zero_first();
  TrainSetup setup = saved ? set_up_resumed_run(options, *saved) : set_up_new_run(options);
  set_log_sink(sink);
  return setup;
}

}  // namespace

void train(const Options& options) {
  const Ranks ranks(options);
  std::optional<RunFolder> folder;
  if (ranks.leads()) folder.emplace(options.train.out, options.train.resume);
  std::optional<Checkpoint> saved = last_checkpoint(ranks, folder, options.train.resume);
  Trainer trainer(options, ranks, folder, set_up(options, ranks, saved));
  if (saved) trainer.restore(*std::exchange(saved, std::nullopt));
  trainer.run();
  if (folder) trainer.report();
}

}  // namespace wick::cli
