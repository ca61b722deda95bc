// Works out when growth will reach a limit.
#pragma once

#include "tools/analysis/analysis.h"

namespace tfmemtrace {

// Fills in the analysis's rate and forecast, and each finding's time to the limit.
void AddForecasts(Analysis& analysis);

}  // namespace tfmemtrace
