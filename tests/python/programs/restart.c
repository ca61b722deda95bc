// Starts Python once for each argument, which is the code to run. The last one stays running.
#include <Python.h>

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    Py_Initialize();
    if (PyRun_SimpleString(argv[index]) != 0 || (index + 1 < argc && Py_FinalizeEx() != 0)) {
      return 1;
    }
  }
  return 0;
}
