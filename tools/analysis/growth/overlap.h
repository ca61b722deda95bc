// Adds up the findings of several processes. Those that never ran together do not add up.
#pragma once

#include <string_view>
#include <vector>

#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

struct Sum {
  std::vector<const Finding*> findings;  // In the order in which they were given.
  double bytes = 0;
  double bytes_error = 0;
  double bytes_per_second = 0;  // Of those that are not sudden.
};

// Of the findings whose processes were all running at one moment: that with the fastest growth,
// or else with the most bytes.
Sum SumAtOnce(const std::vector<const Finding*>& findings);

// The same, of those that are in the RAM of one host.
Sum SumInRamOf(std::string_view host, std::vector<const Finding*> findings);

// The processes that were all running at one moment, and that hold most at their ends.
std::vector<const Process*> FullestAtOnce(const Processes& processes);

}  // namespace tfmemtrace
