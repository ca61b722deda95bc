file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(tfmemtrace_symbolizer STATIC ${sources})
target_link_libraries(tfmemtrace_symbolizer PRIVATE PkgConfig::libdw fmt::fmt ZLIB::ZLIB)
tfmemtrace_compile_by_folder(tfmemtrace_symbolizer)
