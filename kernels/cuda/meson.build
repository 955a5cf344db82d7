# The CUDA back end, as sources and objects. The top folder links them, so that the plug-in lies beside the library.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = false
if not nvcc.found()
  subdir_done()
endif

fs = import('fs')
cuda_root = fs.parent(fs.parent(nvcc.full_path()))
cuda_library_folders = [cuda_root / 'lib64', cuda_root / 'lib']
cuda_header_args = []
foreach folder : [cuda_root / 'include', get_option('cudnn_frontend')]
  if folder not in ['', '/usr/include']
    cuda_header_args += '-isystem' + folder
  endif
endforeach
cuda_headers = declare_dependency(compile_args: cuda_header_args)

has_cuda = true
cuda_libraries = []
foreach name : ['cudart', 'cublasLt', 'cudnn', 'nvrtc']
  cuda_libraries += cxx.find_library(name, dirs: cuda_library_folders, required: get_option('cuda'))
  has_cuda = has_cuda and cuda_libraries[-1].found()
endforeach
has_cuda = has_cuda and cxx.has_header('cudnn_frontend.h', dependencies: cuda_headers, required: get_option('cuda'))
if not has_cuda
  subdir_done()
endif

cuda_include = include_directories('.')
cuda_architectures = get_option('gpu_architectures')
cuda_part_options = part_options + {
  'include_directories': [formulas_include, cuda_include],
  'dependencies': [runtime_internal, cuda_headers],
  'build_by_default': false,
}

# The tests link this same code against a simulated device.
cuda_host = static_library(
  'cuda_host',
  'attention.cpp',
  'attention_blocks.cpp',
  'backend.cpp',
  'chain.cpp',
  'context.cpp',
  'convolution.cpp',
  'convolution_weights.cpp',
  'copy.cpp',
  'cublas.cpp',
  'cudnn_call.cpp',
  'device_status.cpp',
  'memory.cpp',
  'nccl_transport.cpp',
  'product.cpp',
  'recording.cpp',
  'status.cpp',
  'steps.cpp',
  'streams.cpp',
  cpp_args: '-DWICK_CUDA_ARCHITECTURES=' + ','.join(cuda_architectures),
  kwargs: cuda_part_options,
)

cudnn_frontend = static_library(
  'cudnn_frontend',
  'cudnn_frontend.cpp',
  cpp_args: '-DCUDNN_FRONTEND_SKIP_JSON_LIB',
  override_options: ['optimization=1'],
  kwargs: cuda_part_options,
)

cuda_kernels = [
  'direct_convolution',
  'indexing',
  'lists',
  'pointwise',
  'pooling',
  'random',
  'reduction',
  'resample',
  'rows',
  'scan',
  'sorting',
  'update',
  'vision',
]

nvcc_args = ['-std=c++20', '-O2', '--expt-relaxed-constexpr', '-lineinfo', '-Xfatbin=-compress-all']
nvcc_args += ['-Xcompiler=-fPIC,-fvisibility=hidden,-fvisibility-inlines-hidden']
nvcc_args += get_option('werror') ? ['-Werror=all-warnings'] : []
foreach folder : ['runtime/include', 'runtime/internal', 'kernels/common/include']
  nvcc_args += '-I' + meson.project_source_root() / folder
endforeach
foreach architecture : cuda_architectures
  nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture)
endforeach
# The driver compiles this for later GPUs.
nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(cuda_architectures[-1])

# Meson's own CUDA support overlooks changed headers.
cuda_objects = []
foreach name : cuda_kernels + 'radix_sort'
  cuda_objects += custom_target(
    name + '.cu.o',
    input: name + '.cu',
    output: name + '.cu.o',
    depfile: name + '.cu.d',
    command: [nvcc, nvcc_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach
