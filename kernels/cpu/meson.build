cpu_include = include_directories('include')

# NEON is the baseline on Arm.
isa_flags = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c']
  isa_flags += {'avx2': avx2_flags, 'avx512': avx2_flags + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']}
endif

isa_libraries = {}
foreach isa, flags : isa_flags
  isa_library = static_library(
    'cpu_' + isa,
    isa == 'baseline' ? ['isa/variant.cpp', 'isa/portable.cpp'] : 'isa/variant.cpp',
    cpp_args: flags + [
      # A namespace per variant, Eigen's too, so the linker cannot give the baseline an AVX copy of an inline function.
      '-DWICK_ISA=' + isa,
      '-DEigen=wick_eigen_' + isa,
      '-DEIGEN_FAST_MATH=0',
      '-DEIGEN_NO_DEBUG',
      '-DEIGEN_NO_IO',
      # Integer tensors wrap around, as PyTorch's do.
      '-fwrapv',
    ] + cxx.get_supported_arguments('-Wno-ignored-attributes', '-Wno-maybe-uninitialized', '-Wno-uninitialized'),
    include_directories: [runtime_include, formulas_include],
    dependencies: eigen,
    # The loops depend on inlining, so debug builds optimise them too.
    override_options: ['optimization=' + (get_option('b_sanitize') == 'none' ? '3' : '1')],
    kwargs: part_options,
  )
  isa_libraries += {isa: isa_library}
  parts += isa_library
endforeach

cxx.has_header('Random123/philox.h', required: true)

parts += static_library(
  'cpu',
  'backend.cpp',
  'copy.cpp',
  'depthwise.cpp',
  'direct.cpp',
  'epilogue.cpp',
  'loops.cpp',
  'packed_weights.cpp',
  'padded.cpp',
  'pointwise.cpp',
  'pooling.cpp',
  'product.cpp',
  'random.cpp',
  'reduction.cpp',
  'staging.cpp',
  'strided_loop.cpp',
  'winograd.cpp',
  cpp_args: '-DWICK_EIGEN_VERSION="@0@"'.format(eigen.version()),
  include_directories: [cpu_include, formulas_include],
  dependencies: runtime_internal,
  kwargs: part_options,
)
