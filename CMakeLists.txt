cmake_minimum_required(VERSION 3.20)
include(cmake/missing.cmake)
project(tfmemtrace VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(TFMEMTRACE_WERROR "Treat compiler warnings as errors" OFF)
option(TFMEMTRACE_SANITIZE "Build the command with AddressSanitizer and UBSan" OFF)
option(TFMEMTRACE_FUZZ "The same, and build the fuzz targets (needs clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${TFMEMTRACE_WERROR}>:-Werror>)
include_directories(${PROJECT_SOURCE_DIR})
include(cmake/dependencies.cmake)

# Compiles the sources of each folder as one, which takes a third of the time. So within a folder,
# even names in anonymous namespaces have to differ.
function(tfmemtrace_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

add_subdirectory(proto)
add_subdirectory(preload)
add_subdirectory(cupti)
add_subdirectory(symbolizer)
add_subdirectory(tools)
add_subdirectory(benchmarks)
if(TFMEMTRACE_SANITIZE OR TFMEMTRACE_FUZZ)
  include(cmake/sanitize.cmake)
endif()
include(cmake/install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
