// Judges what only shows in a job as a whole: its children, and its footprint.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tools/analysis/growth/forecast.h"
#include "tools/analysis/model/finding.h"
#include "tools/analysis/model/footprint.h"

namespace tfmemtrace {

// A parent's trace has the bytes of its children too. This takes out those of its `findings` that
// would tell of the same growth twice.
void DropEchoes(const Process& process, const Processes& all, std::vector<Finding>& findings);

// On the host where it peaked highest.
struct JobFootprint {
  const Process* clock = nullptr;  // The process that worked there for longest.
  Series series;                   // At the points of `clock`.
  Footprint at_end;                // Before any teardown.
  double peak = 0;
  double bytes_per_second = 0;  // 0 unless it grows.
  FootprintRate sustained;      // No more than through the later half of the work.
  bool has_other_hosts = false;
};

// Adds a suspect to `findings` if the footprint of a host keeps growing, and they do not explain
// it.
JobFootprint JudgeFootprint(const Processes& processes, std::vector<Finding>& findings);

}  // namespace tfmemtrace
