tfmemtrace_test_program(awkward programs/awkward.cc programs/allocator_rules.cc programs/files.cc
                        programs/processes.cc programs/threads.cc)
tfmemtrace_test_program(faults SHARED programs/faults.c)
tfmemtrace_test_program(plugin_a SHARED programs/plugin.cc)
tfmemtrace_test_program(plugin_b SHARED programs/plugin.cc)
target_compile_definitions(plugin_b PRIVATE FRAME_BYTES=3000)
set_target_properties(awkward PROPERTIES BUILD_RPATH $ORIGIN)
target_link_options(awkward PRIVATE LINKER:--enable-new-dtags,-z,now)
