// Tells a loop that leaks from a long start-up. Both rise, but only the loop does the same again.
#pragma once

#include "tools/analysis/finding.h"

namespace tfmemtrace {

bool Recurs(const Finding& finding);

}  // namespace tfmemtrace
