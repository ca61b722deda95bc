# The command looks for the libraries in ../lib, so an installation can be moved. That is why the
# folder is never lib64 or a multiarch one.
set_target_properties(tfmemtrace_cli PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tfmemtrace_cli DESTINATION bin)
install(TARGETS tfmemtrace DESTINATION lib)
if(TARGET tfmemtrace_cupti)
  install(TARGETS tfmemtrace_cupti DESTINATION lib)
endif()
if(NOT SKBUILD)  # A wheel has them in its metadata.
  install(FILES LICENSE NOTICE DESTINATION share/doc/tfmemtrace)
endif()
