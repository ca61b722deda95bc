// Growth in the job's own units: for each epoch or other mark, and for each step.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/finding.h"

namespace tfmemtrace {

struct Pace {
  std::string unit;  // A mark's label without its numbers, such as "epoch", or else "step".
  double bytes = 0;
  std::optional<SourceLine> line;  // What runs the steps.
};

// Only units that recur while the finding grows, the largest first.
std::vector<Pace> PacesOf(const Finding& finding);

}  // namespace tfmemtrace
