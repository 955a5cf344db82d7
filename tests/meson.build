httplib = dependency('cpp-httplib', include_type: 'system')

paths = configure_file(
  output: 'paths.h',
  configuration: {
    'WICK_PROGRAM': '"@0@"'.format(wick_program.full_path()),
    'WICK_TOOLS_FOLDER': '"@0@"'.format(meson.project_build_root() / 'tools'),
    'WICK_TEST_DATA': '"@0@"'.format(meson.current_source_dir() / 'data'),
  },
)

tests = executable(
  'wick-tests',
  'kernels/op_table_test.cpp',
  'kernels/random_test.cpp',
  'kernels/special_values_test.cpp',
  'nn/compiled_test.cpp',
  'nn/module_test.cpp',
  'nn/resnet_test.cpp',
  'op_table/normalization.cpp',
  'op_table/pointwise.cpp',
  'op_table/pooling.cpp',
  'op_table/products.cpp',
  'op_table/reductions.cpp',
  'op_table/shapes.cpp',
  'op_table/table.cpp',
  'runtime/allocator_test.cpp',
  'runtime/backend_test.cpp',
  'runtime/compiler_test.cpp',
  'runtime/op_errors_test.cpp',
  'runtime/parallel_test.cpp',
  'runtime/safetensors_test.cpp',
  'runtime/tensor_test.cpp',
  'support/allocation_counter.cpp',
  'support/array.cpp',
  'support/main.cpp',
  'support/models.cpp',
  'support/program.cpp',
  'support/testing.cpp',
  'tools/cli_test.cpp',
  'tools/hub_test.cpp',
  'utils/image_test.cpp',
  'utils/load_model_test.cpp',
  'utils/model_info_test.cpp',
  paths,
  cpp_args: '-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS',
  dependencies: [wick_image_dep, runtime_internal, dependency('doctest', include_type: 'system'), httplib, json, threads],
  # Most of the time goes into the library, and the tests compile faster.
  override_options: ['optimization=1'],
)
test('wick', tests, depends: [wick_program, example_programs], timeout: 1800)
