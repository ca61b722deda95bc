// Judges the exact totals of a process: its resident memory, its pools and its cgroup. A verdict of
// steady has to be earned there, whatever the owners show.
#pragma once

#include <vector>

#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

// Adds findings, with their diagnoses, for the growth that the owners' do not explain. Takes out
// the plateaus that may be that growth.
void JudgeTotals(const Process& process, std::vector<Finding>& findings);

}  // namespace tfmemtrace
