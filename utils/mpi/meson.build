# The top folder links these, so that the plug-in lies beside the library.
wants_mpi = get_option('mpi').require(get_option('default_library') != 'static', error_message: 'it needs the shared library')
mpi_c = dependency('mpi', language: 'c', include_type: 'system', required: wants_mpi.disable_auto_if(meson.is_cross_build()))
has_mpi = mpi_c.found()
mpi = declare_dependency(dependencies: mpi_c, compile_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'])
mpi_sources = files('cores.cpp', 'transport.cpp')
