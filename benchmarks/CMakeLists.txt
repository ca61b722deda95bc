# The benchmark commands build what they need.
add_executable(long_trace EXCLUDE_FROM_ALL long_trace.cc)
target_link_libraries(long_trace PRIVATE tfmemtrace_proto)

find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(hook_benchmarks EXCLUDE_FROM_ALL hooks.cc)
  set_target_properties(hook_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(hook_benchmarks PRIVATE benchmark::benchmark)
endif()
