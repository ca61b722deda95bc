tfmemtrace_test_program(host_name SHARED programs/host_name.c)
