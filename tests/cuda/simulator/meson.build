# A folder that can stand in for NVIDIA's driver, with the plug-in's own code linked against it.
simulated_driver = shared_library(
  'cuda',
  'cublas.cpp',
  'machine.cpp',
  'runtime.cpp',
  'threads.cpp',
  soversion: 1,
  dependencies: [cuda_headers, cxx.find_library('boost_context'), threads],
  cpp_args: '-fno-strict-aliasing',
)

simulated_kernels = []
foreach name : cuda_kernels
  simulated_kernels += configure_file(input: 'kernel.cpp.in', output: name + '.cpp', configuration: {'NAME': name})
endforeach

simulated_plugin = shared_module(
  'wick_cuda',
  'cudnn.cpp',
  'radix_sort.cpp',
  simulated_kernels,
  include_directories: [formulas_include, cuda_include],
  link_whole: cuda_host,
  link_with: [libwick, simulated_driver],
  dependencies: [runtime_internal, cuda_headers, json, dl],
  gnu_symbol_visibility: 'inlineshidden',
  override_options: ['optimization=1'],
)

if has_mpi and cxx.has_header('nccl.h', dependencies: cuda_headers)
  shared_library('nccl', 'nccl.cpp', soversion: 2, link_with: simulated_driver, dependencies: [cuda_headers, mpi])
endif
