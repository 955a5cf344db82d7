# Sources are in cli/, since the program takes the name wick here.
wick_program = executable(
  'wick',
  'cli/bench.cpp',
  'cli/convert.cpp',
  'cli/draw.cpp',
  'cli/http.cpp',
  'cli/hub.cpp',
  'cli/hub_settings.cpp',
  'cli/image_files.cpp',
  'cli/info.cpp',
  'cli/lettering.cpp',
  'cli/main.cpp',
  'cli/open_model.cpp',
  'cli/output.cpp',
  'cli/predict.cpp',
  'cli/profile.cpp',
  'cli/ranks.cpp',
  'cli/run.cpp',
  'cli/run_folder.cpp',
  'cli/train.cpp',
  'cli/train_data.cpp',
  'cli/train_setup.cpp',
  dependencies: [
    wick_image_dep,
    runtime_internal,
    json,
    dependency('CLI11', include_type: 'system'),
    dependency('fontconfig', include_type: 'system'),
    dependency('freetype2', include_type: 'system'),
    dependency('libcurl', include_type: 'system'),
  ],
  install: true,
  install_rpath: '$ORIGIN' / prefix_from['bindir'] / get_option('libdir'),
)

example_programs = []
foreach name : [
  'cameras',
  'char_transformer',
  'custom_module',
  'custom_op_and_backend',
  'distributed',
  'mixed_precision',
  'quick_start',
  'tour',
  'training_loop',
]
  example_programs += executable(name, 'examples' / name + '.cpp', dependencies: wick_dep)
endforeach

example_programs += executable('detect', 'examples/detect.c', dependencies: wick_dep)

# Wick's side of the comparisons in python/.
oracle_programs = [
  'first_result',
  'interfaces',
  'op_times',
  'serving',
  'small_op',
  'training_probe',
  'utility_probe',
  'utility_times',
]
foreach name : oracle_programs
  executable(name, 'oracle' / name + '.cpp', dependencies: [wick_dep, threads], build_by_default: get_option('tests'))
endforeach
