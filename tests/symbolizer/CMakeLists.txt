tfmemtrace_test_program(symbolize programs/symbolize.cc)
target_link_libraries(symbolize PRIVATE tfmemtrace_symbolizer PkgConfig::libdw)
