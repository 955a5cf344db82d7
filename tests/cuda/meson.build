# These run on any device, so they are built even without the toolkit. tests/run-all says where each runs.
executable(
  'wick-device-tests',
  'allocator_test.cpp',
  'device.cpp',
  'graph_test.cpp',
  'large_ops_test.cpp',
  'library_test.cpp',
  'model_test.cpp',
  'onnx_test.cpp',
  'op_table_test.cpp',
  'parallel_test.cpp',
  'stream_test.cpp',
  'training_test.cpp',
  'transfer_test.cpp',
  'values_test.cpp',
  include_directories: '..',
  link_with: test_support,
  dependencies: [wick_dep, doctest, threads, dl],
  kwargs: test_options,
)

if has_cuda
  subdir('simulator')
endif

if has_cuda and get_option('b_sanitize') == 'none'
  executable(
    'wick-cudnn-tests',
    'cudnn_test.cpp',
    cpp_args: '-DWICK_DRIVER_STUB="@0@"'.format(cuda_library_folders[0] / 'stubs/libcuda.so'),
    include_directories: [formulas_include, cuda_include],
    link_with: [cudnn_frontend, cuda_host],
    dependencies: [wick_dep, cuda_libraries, doctest, json, fmt, dl],
    override_options: ['optimization=1'],
  )
endif
