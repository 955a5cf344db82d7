cpu_include = include_directories('include')

# NEON is the baseline on Arm.
isa_flags = {'baseline': []}
if host_machine.cpu_family() == 'x86_64'
  # Eigen 3.4 overlooks F16C under GCC, and would convert halves one by one.
  avx2_flags = ['-mavx2', '-mfma', '-mf16c', '-DEIGEN_HAS_FP16_C=']
  avx512_flags = avx2_flags + ['-mavx512f', '-mavx512dq', '-mavx512bw', '-mavx512vl']
  isa_flags += {'avx2': avx2_flags, 'avx512': avx512_flags, 'avx512bf16': avx512_flags + ['-mavx512bf16', '-mavx512vnni']}
endif

isa_sources = {'avx512bf16': 'isa/bf16.cpp'}
foreach isa, flags : isa_flags
  parts += static_library(
    'cpu_' + isa,
    isa_sources.get(isa, 'isa/variant.cpp'),
    cpp_args: flags + [
      # A namespace per variant, Eigen's too, so the linker cannot give the baseline an AVX copy of an inline function.
      '-DWICK_ISA=' + isa,
      '-DEigen=wick_eigen_' + isa,
      '-DEIGEN_FAST_MATH=0',
      '-DEIGEN_NO_DEBUG',
      '-DEIGEN_NO_IO',
      # Integer tensors wrap around, as PyTorch's do.
      '-fwrapv',
    ] + (get_option('b_sanitize') == 'none' ? [] : ['-DWICK_SANITIZED']) + cxx.get_supported_arguments(
      '-Wno-ignored-attributes',
      '-Wno-maybe-uninitialized',
      '-Wno-uninitialized',
      # Otherwise each conversion's tail gets vector loops of its own, which only take room.
      '--param=vect-epilogues-nomask=0',
      # GCC would spill a tile's row pointers into vector registers, and fetch them through the ports that multiply.
      '-mtune-ctrl=^inter_unit_moves_to_vec,^inter_unit_moves_from_vec',
    ),
    include_directories: [runtime_include, formulas_include],
    dependencies: eigen,
    # The loops depend on inlining, so debug builds optimise them too.
    override_options: ['optimization=' + (get_option('b_sanitize') == 'none' ? '3' : '1')],
    kwargs: part_options,
  )
endforeach

cxx.has_header('Random123/philox.h', required: true)

parts += static_library(
  'cpu',
  'attention.cpp',
  'axes.cpp',
  'backend.cpp',
  'column_softmax.cpp',
  'copy.cpp',
  'depthwise.cpp',
  'direct.cpp',
  'epilogue.cpp',
  'grid_sample.cpp',
  'indexing.cpp',
  'lists.cpp',
  'lookahead.cpp',
  'loops.cpp',
  'merged_groups.cpp',
  'packed_weights.cpp',
  'padded.cpp',
  'padded_images.cpp',
  'pointwise.cpp',
  'pooling.cpp',
  'product.cpp',
  'random.cpp',
  'reduction.cpp',
  'resample.cpp',
  'rows.cpp',
  'sorting.cpp',
  'staging.cpp',
  'statistics.cpp',
  'strided_loop.cpp',
  'transposed.cpp',
  'update.cpp',
  'vision.cpp',
  'weight_gradient.cpp',
  'weight_gradient_direct.cpp',
  'weight_gradient_thin.cpp',
  'weight_gradient_winograd.cpp',
  'winograd.cpp',
  cpp_args: ['-DWICK_EIGEN_VERSION="@0@"'.format(eigen.version())] + cxx.get_supported_arguments(
    # GCC would clear each block's description with a string instruction, which waits for all earlier results.
    '-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign',
  ),
  include_directories: [cpu_include, formulas_include],
  dependencies: runtime_internal,
  kwargs: part_options,
)
