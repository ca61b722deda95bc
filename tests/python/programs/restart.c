// Starts Python once for each argument, which is a script to run. The last one stays running.
#include <Python.h>

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    Py_Initialize();
    FILE* script = fopen(argv[index], "r");
    if (!script || PyRun_SimpleFileEx(script, argv[index], /*closeit=*/1) != 0) {
      return 1;
    }
    if (index + 1 < argc && Py_FinalizeEx() != 0) {
      return 1;
    }
  }
  return 0;
}
