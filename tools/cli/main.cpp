#include <wick/environment.h>
#include <wick/error.h>
#include <wick/log.h>
#include <wick/parallel.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>

#include "commands.h"
#include "output.h"

namespace wick::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
constexpr int kMostRuns = 10'000'000;
constexpr int kMostProfiledRuns = 1000;

Shape sizes_for(const char* option, const std::string& text) {
  try {
    return parse_shape(text);
  } catch (const Error& error) {
    throw CLI::ValidationError(option, error.what());
  }
}

/// A pair of flags that leaves `choice` empty if neither is given; CLI11's own would make it false.
void add_choice(CLI::App& command, const std::string& names, std::optional<bool>& choice, const std::string& help) {
  command.add_flag_function(
      names, [&choice](std::int64_t count) { choice = count > 0; }, help);
}

CLI::App* add_command(CLI::App& app, Options& options, const std::string& name, const std::string& description) {
  CLI::App* command = app.add_subcommand(name, description);
  command->add_flag("--json", options.json, "Print one JSON document");
  const auto set_threads = [&](int threads) { set_num_threads(options.threads.emplace(threads)); };
  command->add_option_function<int>("--threads", set_threads, "CPU threads; by default, the usable cores")
      ->check(CLI::Range(1, kMaxThreads));
  return command;
}

void add_model(CLI::App& command, Options& options, bool is_required, const std::string& dtype_help) {
  command
      .add_option("model", options.model,
                  "An Ultralytics .pt, an .onnx, a Hugging Face id, a folder with config.json, a checkpoint, or a "
                  "built-in name "
                  "such as resnet18")
      ->required(is_required);
  command.add_option("--weights", options.weights, "A safetensors or PyTorch file to use as the model's weights");
  command.add_option("--key", options.key, "Which weights to take from a file that has several, such as ema");
  add_choice(command, "--nms-free,!--nms", options.end_to_end,
             "Which of a YOLO26's two heads to use; by default the file's choice");
  command
      .add_option_function<std::string>(
          "--dtype", [&](const std::string& name) { options.dtype = parse_dtype(name); },
          dtype_help + "; f32 by default")
      ->transform(CLI::IsMember({"f32", "bf16", "f16", "f64"}, CLI::ignore_case));
}

CLI::App* add_model_command(CLI::App& app, Options& options, const std::string& name, const std::string& description,
                            bool needs_model = true) {
  CLI::App* command = add_command(app, options, name, description);
  add_model(*command, options, needs_model, "The type of weights and activations, or in training that of autocast");
  command->add_option("--device", options.device, "Where to compute; by default the first GPU, or else the CPU");
  command->add_flag("--eager", options.eager, "Run op by op, without compiling");
  command->add_flag("--autotune", options.autotune, "Time each layer's algorithms when compiling")->excludes("--eager");
  return command;
}

void add_shape(CLI::App& command, Options& options) {
  command.add_option_function<std::string>(
      "--shape", [&](const std::string& text) { options.shape = sizes_for("--shape", text); },
      "The input's shape, such as 1,3,224,224; by default the model's own");
}

CLI::App* add_predict_command(CLI::App& app, Options& options) {
  CLI::App* command =
      add_model_command(app, options, "predict", "Classify JPEG and PNG images, or detect objects in them");
  PredictorOptions& given = options.predictor;
  const auto set_size = [&](const std::string& text) {
    const Shape sides = sizes_for("--imgsz", text);
    if (sides.size() > 2) throw CLI::ValidationError("--imgsz", "expected one size, or a height and a width");
    given.imgsz = {sides[0], sides.back()};
  };
  command->add_option("images", options.images, "Image files, or folders of them")->required();
  command->add_option("--save", options.output, "A folder for copies with the results drawn on them");
  command->add_option("--conf", given.conf, "The score that a detection must exceed")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  command->add_option("--iou", given.iou, "The overlap above which the weaker of two boxes goes")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  command->add_option_function<std::string>(
      "--imgsz", set_size, "The network's input, as 640 or 384,640; by default the size that it was trained at");
  command->add_option("--classes", given.classes, "The classes to detect, as 0,2,5; by default all")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("--max-det", given.max_det, "The most detections in an image")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  command->add_flag("--agnostic-nms", given.agnostic_nms, "Let boxes of different classes suppress each other");
  command->add_option("--top", given.top, "How many classes a classifier lists")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  return command;
}

void add_train_command(CLI::App& app, Options& options) {
  CLI::App& command = *add_model_command(
      app, options, "train", "Train or fine-tune a classifier; by default a small one on Fashion-MNIST", false);
  TrainOptions& given = options.train;
  command.add_option("--data", given.data, "A folder of class folders, of train/ and val/ with those, or of IDX files");
  command.add_option("--epochs", given.epochs, "Passes over the data; by default 3 for IDX files and 10 for pictures")
      ->check(CLI::Range(std::int64_t{1}, kMostEpochs));
  command
      .add_option("--batch", given.batch,
                  "Images in a step, on all devices together; by default 128 for IDX files and 32 for pictures")
      ->check(CLI::Range(2, 1'000'000));
  command.add_option("--lr", given.lr, "The peak learning rate; by default 0.003, or 0.0003 for trained weights")
      ->check(CLI::PositiveNumber);
  command.add_option("--seed", given.seed, "For the weights, the order and the augmentation; 0 by default")
      ->check(CLI::NonNegativeNumber);
  add_choice(command, "--flip,!--no-flip", given.flip,
             "Whether to mirror images at random; by default all but unknown IDX files");
  command
      .add_option("--patience", given.patience,
                  "Stop after so many epochs without a better one; 50 by default, 0 for never")
      ->check(CLI::Range(std::int64_t{0}, kMostEpochs));
  command.add_flag("--half-optimizer", given.halves_optimizer,
                   "Save the optimizer's first moments in f16; a resumed run then differs slightly");
  command.add_flag("--sync-bn", given.syncs_norms, "Under mpirun, give batch norms the statistics of all ranks");
  command.add_option("--workers", given.workers, "Threads that prepare batches")->check(CLI::Range(0, kMaxThreads));
  command.add_option("--save-every", given.save_every, "Seconds between checkpoints within an epoch")
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  command.add_option("--out", given.out, "The run's folder; by default runs/train, runs/train2...");
  command.add_flag("--resume", given.resume, "Go on from the folder's last checkpoint, with its settings");
  add_shape(command, options);
  command.callback([&] { train(options); });
}

void add_file_commands(CLI::App& app, Options& options) {
  CLI::App* command = add_command(app, options, "convert",
                                  "Write a model as one self-describing safetensors file, or as a .pt state dict");
  add_model(*command, options, true, "The type of the file's weights");
  command->add_option("output", options.output, "The file to write")->required();
  command->add_flag("--fuse", options.fuse, "Fold batch norms into the layers before them");
  command->callback([&] { convert(options); });

  command = add_command(app, options, "strip", "Keep only a checkpoint's averaged model, in f16");
  command->add_option("checkpoint", options.model, "The file, which is replaced unless there is an --output")
      ->required();
  command->add_option("--output", options.output, "The file to write");
  command->callback([&] { strip(options); });
}

int parse_and_run(int argc, char** argv) {
  Options options;
  bool succeeded = true;
  CLI::App app("Runs and trains neural networks, fast.", "wick");
  app.set_version_flag("--version", std::string(version()));
  app.require_subcommand(0, 1);

  CLI::App* command = add_predict_command(app, options);
  command->callback([&] { succeeded = predict(options); });

  command = add_model_command(app, options, "run", "Run a model on raw tensors");
  command->add_option("--input", options.input, "A safetensors file with the inputs by name, or with just one tensor")
      ->required();
  command
      ->add_option("--output", options.output,
                   "The safetensors file to write, under ONNX's names or as output0, output1...")
      ->required();
  command->callback([&] { run(options); });

  command = add_model_command(app, options, "info", "Count a model's layers, parameters and FLOPs");
  add_shape(*command, options);
  command->add_flag("--detailed", options.detailed, "List every parameter");
  command->callback([&] { info(options); });

  command = add_model_command(app, options, "bench", "Time a forward pass or a training step");
  add_shape(*command, options);
  command->add_option("--runs", options.runs, "Timed passes, after a warm-up; by default 100, or 20 in training")
      ->check(CLI::Range(1, kMostRuns));
  command->add_flag("--train", options.times_training, "Time a whole SGD step instead, by default on a batch of 16");
  command->callback([&] { bench(options); });

  command = add_model_command(app, options, "profile", "List the time, FLOPs and memory of each layer and op");
  add_shape(*command, options);
  command->add_option("--runs", options.runs, "Profiled passes, after a warm-up; by default 10")
      ->check(CLI::Range(1, kMostProfiledRuns));
  command->add_option("--trace", options.output, "Also write a Chrome trace to this file");
  command->callback([&] { profile(options); });

  add_train_command(app, options);
  add_file_commands(app, options);

  add_command(app, options, "env", "Describe the build and the machine, for a bug report")->callback([&] {
    env(options);
  });

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::RequiredError("A command");
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return app.exit(error);
    report("error", std::string(error.what()) + "; see wick --help");
    return kWrongUsage;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw Error("cannot write to standard output");
  return succeeded ? 0 : kFailure;
}

}  // namespace
}  // namespace wick::cli

int main(int argc, char** argv) {
  // A file that outgrows its limit is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    wick::set_log_sink([](wick::LogLevel level, std::string_view message) {
      if (level == wick::LogLevel::warning) wick::cli::report("warning", message);
    });
    return wick::cli::parse_and_run(argc, argv);
  } catch (const std::bad_alloc&) {
    wick::cli::report("error", "out of memory");
  } catch (const std::exception& error) {
    wick::cli::report("error", error.what());
  }
  return wick::cli::kFailure;
}
