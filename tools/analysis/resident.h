// Explains a process's RSS, and finds what RSS shows and live bytes do not.
#pragma once

#include <optional>

#include "tools/analysis/finding.h"

namespace tfmemtrace {

// The parts add up to `rss`.
struct Resident {
  double rss = 0;
  double live = 0;  // At most what is resident: untouched pages take no room.
  double kept_by_malloc = 0;
  double kept_by_pools = 0;
  double files = 0;  // Code, mapped files and shared memory.
  double other = 0;  // Stacks, static data, the profiler, and what a forked process inherited.
};

Resident ExplainRss(const Process& process, size_t point);

// Finds a heap that is much larger than the most that was live at once.
std::optional<Finding> FindFragmentation(const Process& process);

// Bytes a second by which RSS keeps growing beyond all that the trace accounts for, or 0.
double UnexplainedGrowth(const Process& process);

}  // namespace tfmemtrace
