foreach(function First Other)
  tfmemtrace_test_program(lose_${function} SHARED programs/lose.cc)
  target_compile_definitions(lose_${function} PRIVATE FUNCTION=${function}Version)
endforeach()

# The tests say where the library is, so that they can change it.
tfmemtrace_test_program(leaky programs/leaky.cc)
target_link_libraries(leaky PRIVATE lose_First)
set_target_properties(leaky PROPERTIES SKIP_BUILD_RPATH ON)

# As older linkers lay a program out, with gaps between its segments.
tfmemtrace_test_program(leaky_with_gaps programs/leaky.cc)
target_link_libraries(leaky_with_gaps PRIVATE lose_First)
target_link_options(leaky_with_gaps PRIVATE LINKER:-z,separate-code,-z,max-page-size=0x200000)
