// Finds the part of a run that is judged: after its imports, and before it idles or shuts down.
#pragma once

#include "tools/analysis/python_code.h"
#include "tools/analysis/series.h"

namespace tfmemtrace {

// The trace has at least one point.
Window FindWork(const Trace& trace, const PythonCode& python, const Clock& clock);

}  // namespace tfmemtrace
