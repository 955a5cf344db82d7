utils_include = include_directories('include')

imagenet_labels = configure_file(
  input: 'data/imagenet_labels.h.in',
  output: 'imagenet_labels.h',
  configuration: {'LABELS': import('fs').read('data/imagenet_labels.txt')},
)

parts += static_library(
  'utils',
  'src/architecture.cpp',
  'src/checkpoint.cpp',
  'src/classify.cpp',
  'src/compile.cpp',
  'src/environment.cpp',
  'src/hub_config.cpp',
  'src/load_model.cpp',
  'src/model_info.cpp',
  'src/preprocess.cpp',
  'src/select_device.cpp',
  imagenet_labels,
  cpp_args: [
    '-DWICK_VERSION="@0@"'.format(meson.project_version()),
    '-DWICK_BUILD="@0@ @1@, -O@2@, sanitizers: @3@"'.format(
      cxx.get_id(), cxx.version(), get_option('optimization'), get_option('b_sanitize'),
    ),
  ],
  include_directories: [utils_include, nn_include, '.'],
  dependencies: [runtime_internal, json],
  kwargs: part_options,
)
