// Says what makes a run inconclusive when something in it rises, and what would settle that.
#pragma once

#include <string>

#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

// Two or three sentences.
std::string DescribeSuspect(const Finding& suspect);

}  // namespace tfmemtrace
