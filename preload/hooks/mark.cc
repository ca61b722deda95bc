// The library's one public function.
#include <cstring>

#include "preload/capture/facts.h"
#include "preload/hooks/export.h"
#include "preload/writer/thread.h"

extern "C" TFMEMTRACE_EXPORT void tfmemtrace_mark(const char* label) {
  tfmemtrace::NoteMark(label != nullptr ? label : "");
  tfmemtrace::StartWriter();
}
