# Stops the build with the line that installs what is missing. Included before project(), whose own
# message for a missing compiler does not say what to install.
function(tfmemtrace_stop_for_packages)
  list(REMOVE_DUPLICATES ARGN)
  list(JOIN ARGN " " packages)
  # CMake does not wrap an indented line.
  message(FATAL_ERROR "Build dependencies are missing. On Debian or Ubuntu, run:\n"
                      "  sudo apt-get install ${packages}\n"
                      "For other systems, or without root, see docs/install.md.")
endfunction()

find_program(ANY_CXX_COMPILER NAMES c++ g++ clang++)
find_program(ANY_MAKE NAMES make gmake)
if((NOT ANY_CXX_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE AND NOT DEFINED ENV{CXX})
   OR (CMAKE_GENERATOR STREQUAL "Unix Makefiles" AND NOT ANY_MAKE AND NOT CMAKE_MAKE_PROGRAM))
  # No library can be looked for yet, so name them all.
  file(READ ${CMAKE_CURRENT_LIST_DIR}/../scripts/packages.txt listed)
  string(REGEX REPLACE "\n# tests.*" "" listed "${listed}")
  string(REGEX REPLACE "#[^\n]*" "" listed "${listed}")
  string(REGEX MATCHALL "[^ \n]+" listed "${listed}")
  tfmemtrace_stop_for_packages(${listed})
endif()
