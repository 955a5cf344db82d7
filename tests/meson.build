httplib = dependency('cpp-httplib', include_type: 'system')

foreach page : ['cuda', 'embedding', 'porting', 'utilities', 'yolo']
  configure_file(
    input: '../docs' / page + '.md',
    output: page + '_snippets.inc',
    command: [find_program('sed'), '-n', '/^```cpp$/,/^```$/{/^```/!p;}', '@INPUT@'],
    capture: true,
  )
endforeach
manual = executable('manual-snippets', 'manual/main.cpp', dependencies: wick_dep, override_options: ['optimization=1'])

mpirun = find_program('mpirun', required: false)

paths = configure_file(
  output: 'paths.h',
  configuration: {
    'WICK_PROGRAM': '"@0@"'.format(wick_program.full_path()),
    'WICK_MANUAL_SNIPPETS': '"@0@"'.format(manual.full_path()),
    'WICK_TOOLS_FOLDER': '"@0@"'.format(meson.project_build_root() / 'tools'),
    'WICK_SIMULATOR_FOLDER': '"@0@"'.format(has_cuda ? meson.current_build_dir() / 'cuda/simulator' : ''),
    'WICK_MPIRUN': '"@0@"'.format(has_mpi and mpirun.found() ? mpirun.full_path() : ''),
    'WICK_RANK_TESTS': '"@0@"'.format(meson.current_build_dir() / 'wick-rank-tests'),
    'WICK_TEST_DATA': '"@0@"'.format(meson.current_source_dir() / 'data'),
  },
)

test_options = {
  'cpp_args': ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', '-DWICK_IS_SANITIZED=@0@'.format(get_option('b_sanitize') != 'none')],
  # Most of the time goes into the library, and the tests compile faster.
  'override_options': ['optimization=1'],
}
# Debian describes it only to CMake, which need not be installed.
doctest = cxx.has_header('doctest/doctest.h') ? declare_dependency() : dependency('doctest', include_type: 'system')

test_support = static_library(
  'test_support',
  'op_table/attention.cpp',
  'op_table/extremes.cpp',
  'op_table/indexing.cpp',
  'op_table/losses.cpp',
  'op_table/normalization.cpp',
  'op_table/pointwise.cpp',
  'op_table/pooling.cpp',
  'op_table/products.cpp',
  'op_table/reductions.cpp',
  'op_table/shapes.cpp',
  'op_table/table.cpp',
  'support/array.cpp',
  'support/models.cpp',
  'support/onnx.cpp',
  'support/testing.cpp',
  'support/yolo.cpp',
  paths,
  dependencies: [wick_dep, doctest],
  kwargs: test_options,
)

rank_tests = executable(
  'wick-rank-tests',
  'ranks/exchange_test.cpp',
  'ranks/main.cpp',
  'ranks/training_test.cpp',
  link_with: test_support,
  dependencies: [wick_dep, doctest],
  kwargs: test_options,
)

tests = executable(
  'wick-tests',
  'kernels/gradient_test.cpp',
  'kernels/op_table_test.cpp',
  'kernels/random_test.cpp',
  'kernels/special_values_test.cpp',
  'nn/autocast_test.cpp',
  'nn/compiled_test.cpp',
  'nn/data_parallel_test.cpp',
  'nn/data_test.cpp',
  'nn/layers_test.cpp',
  'nn/module_test.cpp',
  'nn/onnx_test.cpp',
  'nn/optim_test.cpp',
  'nn/resnet_test.cpp',
  'runtime/allocator_test.cpp',
  'runtime/autograd_test.cpp',
  'runtime/backend_test.cpp',
  'runtime/compiler_passes_test.cpp',
  'runtime/compiler_test.cpp',
  'runtime/conventions_test.cpp',
  'runtime/flop_counter_test.cpp',
  'runtime/host_test.cpp',
  'runtime/op_errors_test.cpp',
  'runtime/parallel_test.cpp',
  'runtime/pytorch_file_test.cpp',
  'runtime/safetensors_test.cpp',
  'runtime/tensor_handles_test.cpp',
  'runtime/tensor_test.cpp',
  'support/allocation_counter.cpp',
  'support/main.cpp',
  'support/program.cpp',
  'tools/cli_test.cpp',
  'tools/cuda_test.cpp',
  'tools/hub_test.cpp',
  'tools/limits_test.cpp',
  'tools/mpirun_test.cpp',
  'tools/train_test.cpp',
  'tools/yolo_test.cpp',
  'utils/c_api_test.cpp',
  'utils/checkpoint_test.cpp',
  'utils/compile_test.cpp',
  'utils/devices_test.cpp',
  'utils/ema_test.cpp',
  'utils/fuse_test.cpp',
  'utils/image_test.cpp',
  'utils/load_model_test.cpp',
  'utils/model_info_test.cpp',
  'utils/onnx_file_test.cpp',
  'utils/predictor_test.cpp',
  'utils/profiler_test.cpp',
  'utils/strip_test.cpp',
  'utils/training_tools_test.cpp',
  'utils/ultralytics_test.cpp',
  paths,
  link_with: test_support,
  # The tests count allocations in their own `operator new`. Linking as C++, clang would add ThreadSanitizer's too.
  link_args: get_option('b_sanitize') == 'thread' and cxx.get_id() == 'clang' ? ['--driver-mode=gcc', '-lstdc++', '-lm'] : [],
  dependencies: [wick_image_dep, runtime_internal, doctest, httplib, json, threads],
  kwargs: test_options,
)
test('wick', tests, depends: [wick_program, example_programs, manual, rank_tests, backends], timeout: 1800)

subdir('cuda')
