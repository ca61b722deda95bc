#include "preload/python/python.h"

namespace tfmemtrace::python {

void Initialize() {}
void AfterFork() {}
Id CaptureStack() { return 0; }

}  // namespace tfmemtrace::python
