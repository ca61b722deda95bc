// Finds the part of a run that is judged, and how much of it the job spent at work.
#pragma once

#include "tools/analysis/model/python_code.h"
#include "tools/analysis/model/series.h"

namespace tfmemtrace {

// This last share of the work may be a script's ending: it saves, frees its memory, and so on.
inline constexpr double kEnding = 0.15;

// After the imports, and before Python shuts down. The trace has at least one point.
Window FindWork(const Trace& trace, const PythonCode& python, const Clock& clock);

// A second clock, which stands still while the job idles or pauses.
struct Effort {
  std::vector<double> seconds;  // At each point.
  Window busy;                  // The work without its idle end.
  bool counts_steps = false;    // Steps say when the job works. Otherwise its allocations do.
};

Effort MeasureEffort(const Trace& trace, const PythonCode& python, const Clock& clock, Window work);

// The last point of `window` before a script that exits let go of what it had gathered.
// `seconds` is either clock.
size_t BeforeTeardown(const Series& series, std::span<const double> seconds, Window window);

}  // namespace tfmemtrace
