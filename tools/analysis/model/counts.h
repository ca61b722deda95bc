// The trace's counts of sessions, iterators, traces and so on, by the user's line.
#pragma once

#include <optional>
#include <vector>

#include "tools/analysis/model/python_code.h"
#include "tools/analysis/model/series.h"

namespace tfmemtrace {

struct LineCount {
  Counter counter;
  std::optional<SourceLine> line;
  std::vector<int64_t> values;  // At each point.

  int64_t Rise(Window window) const { return values[window.last] - values[window.first]; }
};

// The lines whose count keeps rising through `window`, the steepest first. What libraries
// count while they are imported is left out.
std::vector<LineCount> RisingCounts(const Trace& trace, const PythonCode& python,
                                    const Clock& clock, Counter counter, Window window);

// The same test, on the number of an owner's blocks, which must be exact.
bool BlocksKeepRising(const Series& series, const Clock& clock, Window window);

// How many times a tf.data stage has reached the end of its elements.
int64_t PassesOf(const Trace& trace, Id stage, size_t point);

}  // namespace tfmemtrace
