project(
  'wick',
  ['c', 'cpp'],
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=0.61',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'optimization=2', 'warning_level=2', 'default_library=both'],
)

cxx = meson.get_compiler('cpp')

# Calls within the library then bind directly, which matters to ops that take nanoseconds.
add_project_arguments(cxx.get_supported_arguments('-fno-semantic-interposition'), language: 'cpp')

# Options are structs with defaults, of which callers name a few.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')

eigen = dependency('eigen3', include_type: 'system')
fmt = dependency('fmt', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
dl = cxx.find_library('dl', required: false)
threads = dependency('threads')
libzip = dependency('libzip', include_type: 'system')
zlib = dependency('zlib', include_type: 'system')

# Each folder is compiled with the include paths of the folders beneath it and no others, so a dependency that points
# the wrong way does not compile.
part_options = {'gnu_symbol_visibility': 'inlineshidden', 'implicit_include_directories': false, 'pic': true}
parts = []
subdir('runtime')
subdir('kernels')
subdir('nn')
subdir('utils')

# Installed files find each other by relative paths, so their prefix can be moved.
prefix_from = {}
foreach folder : ['bindir', 'libdir']
  prefix_from += {folder: '.'}
  foreach level : get_option(folder).split('/')
    prefix_from += {folder: prefix_from[folder] / '..'}
  endforeach
endforeach
exports = meson.current_source_dir() / 'packaging/exports.map'
library_options = {
  'link_args': ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  'link_depends': exports,
  'install': true,
  'install_rpath': '$ORIGIN',
}

libwick = library(
  'wick',
  link_whole: parts,
  kwargs: library_options,
  dependencies: [fmt, libzip, threads, zlib, dl],
  version: meson.project_version(),
)
wick_dep = declare_dependency(link_with: libwick, include_directories: [utils_include, nn_include, runtime_include, cpu_include])
meson.override_dependency('wick', wick_dep)

backends = [libwick]
if has_cuda
  cuda_plugin = build_target(
    'wick_cuda',
    cuda_objects,
    target_type: get_option('default_library') == 'static' ? 'static_library' : 'shared_library',
    link_whole: [cuda_host, cudnn_frontend],
    link_with: libwick,
    dependencies: [cuda_libraries, fmt, threads, dl],
    # NVIDIA's driver does not start under AddressSanitizer.
    build_by_default: get_option('b_sanitize') == 'none',
    kwargs: library_options + {'install': get_option('b_sanitize') == 'none'},
  )
  meson.override_dependency('wick-cuda', declare_dependency(link_with: cuda_plugin, dependencies: wick_dep))
  backends += get_option('b_sanitize') == 'none' ? [cuda_plugin] : []
endif
subdir('utils/mpi')
if has_mpi
  backends += shared_library(
    'wick_mpi',
    mpi_sources,
    link_with: libwick,
    dependencies: [runtime_internal, mpi],
    gnu_symbol_visibility: 'inlineshidden',
    kwargs: library_options,
  )
endif
alias_target('backends', backends)
summary({'CUDA plug-in': has_cuda, 'MPI plug-in': has_mpi}, bool_yn: true)

if get_option('tools')
  subdir('utils/image')
  subdir('tools')
endif
subdir('packaging')
if get_option('fuzzers')
  subdir('tests/fuzz')
endif
if get_option('tests')
  subdir('tests')
endif
