# Each *_fuzzer.cc here is a libFuzzer target. Use a build folder of its own: TFMEMTRACE_FUZZ
# instruments the libraries that the targets read their input with.
if(NOT TFMEMTRACE_FUZZ)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID MATCHES "Clang")
  message(FATAL_ERROR "TFMEMTRACE_FUZZ needs clang: add -DCMAKE_CXX_COMPILER=clang++")
endif()

file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  target_include_directories(${name} SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE tfmemtrace_tools)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endforeach()
