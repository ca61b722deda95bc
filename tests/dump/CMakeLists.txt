tfmemtrace_test_program(trace_dump trace_dump.cc)
target_link_libraries(trace_dump PRIVATE tfmemtrace_proto)

# The tests decode chunks with protobuf's Python package, from this description of trace.proto.
set(descriptor ${PROJECT_BINARY_DIR}/tests/bin/trace.descriptor)
add_custom_command(
  OUTPUT ${descriptor}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --descriptor_set_out ${descriptor}
          ${PROJECT_SOURCE_DIR}/proto/trace.proto
  DEPENDS ${PROJECT_SOURCE_DIR}/proto/trace.proto)
target_sources(trace_dump PRIVATE ${descriptor})
