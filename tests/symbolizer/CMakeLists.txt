tfmemtrace_test_program(symbolize symbolize.cc)
target_link_libraries(symbolize PRIVATE tfmemtrace_symbolizer PkgConfig::libdw)
