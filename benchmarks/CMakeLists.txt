# The benchmark commands build what they need.
add_executable(long_trace EXCLUDE_FROM_ALL long_trace.cc)
target_link_libraries(long_trace PRIVATE tfmemtrace_proto)
