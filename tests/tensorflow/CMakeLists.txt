# Stand-ins with TensorFlow's symbols: two that pass for TensorFlow itself, and one that does not.
set(copy 1)
foreach(name tensorflow_framework_first tensorflow_framework_second other_framework)
  tfmemtrace_test_program(${name} SHARED stand_ins/alien.cpp)
  target_compile_definitions(${name} PRIVATE COPY=${copy})
  math(EXPR copy "${copy} * 10")
endforeach()
