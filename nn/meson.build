nn_include = include_directories('include')

parts += static_library(
  'nn',
  'src/compiled.cpp',
  'src/layers.cpp',
  'src/models/resnet.cpp',
  'src/module.cpp',
  'src/printing.cpp',
  'src/sequential.cpp',
  'src/state_dict.cpp',
  'src/walk.cpp',
  'src/wrapper.cpp',
  include_directories: nn_include,
  dependencies: runtime_internal,
  kwargs: part_options,
)
