// Splits a process's RSS into its parts.
#pragma once

#include <optional>

#include "tools/analysis/model/process.h"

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

// How much more than `kept_by_pools` the pools that grew in the window may have touched by its end.
// Blocks that no longer fit where others were are put in fresh pages.
double SlackOfGrowingPools(const Process& process, Window window);

// What an owner has allocated, and is not resident.
double UntouchedOf(const Process& process, const Owner& owner, size_t point);

// The host memory that BFC fills for regions of that size: a handle of 8 bytes for every 256.
constexpr double IndexOfPool(uint64_t reserved) { return static_cast<double>(reserved) / 32; }

// Of the blocks that an owner had when the window began, and wrote to within it.
struct Filling {
  double written = 0;
  double left = 0;
};
Filling FillingOf(const Process& process, const Owner& owner, Window window);

// One part at each point. What is not live is known only as well as the live bytes are.
Series SeriesOf(const Process& process, double Resident::*part);

}  // namespace tfmemtrace
