// Passes for the version of Python that $VERSION names, and has nothing else of one.
#include <stdlib.h>

const char* Py_GetVersion(void) { return getenv("VERSION"); }

int main(void) { return malloc(1000) == NULL; }
