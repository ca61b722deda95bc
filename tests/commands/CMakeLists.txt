tfmemtrace_test_program(host_name SHARED programs/host_name.c)
tfmemtrace_test_program(loopback SHARED programs/loopback.c)
