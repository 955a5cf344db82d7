utils_include = include_directories('include')

imagenet_labels = configure_file(
  input: 'data/imagenet_labels.h.in',
  output: 'imagenet_labels.h',
  configuration: {'LABELS': import('fs').read('data/imagenet_labels.txt')},
)

parts += static_library(
  'utils',
  'src/architecture.cpp',
  'src/backtrace.cpp',
  'src/benchmark.cpp',
  'src/checkpoint.cpp',
  'src/classify.cpp',
  'src/compile.cpp',
  'src/devices.cpp',
  'src/dry_run.cpp',
  'src/early_stopping.cpp',
  'src/ema.cpp',
  'src/environment.cpp',
  'src/example_inputs.cpp',
  'src/fuse.cpp',
  'src/fusion_pairs.cpp',
  'src/hub_config.cpp',
  'src/key_averages.cpp',
  'src/load_model.cpp',
  'src/model_info.cpp',
  'src/model_tools.cpp',
  'src/preprocess.cpp',
  'src/profile_ops.cpp',
  'src/profiler.cpp',
  'src/scale_img.cpp',
  'src/select_device.cpp',
  'src/strip.cpp',
  imagenet_labels,
  cpp_args: [
    '-DWICK_VERSION="@0@"'.format(meson.project_version()),
    '-DWICK_LIBRARIES="fmt @0@, nlohmann-json @1@"'.format(fmt.version(), json.version()),
    '-DWICK_BUILD="@0@ @1@, -O@2@, sanitizers: @3@"'.format(
      cxx.get_id(), cxx.version(), get_option('optimization'), get_option('b_sanitize'),
    ),
  ],
  include_directories: [utils_include, nn_include, '.'],
  dependencies: [runtime_internal, json, zlib],
  kwargs: part_options,
)
