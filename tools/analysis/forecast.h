// Works out when growth will reach a limit.
#pragma once

#include "tools/analysis/analysis.h"

namespace tfmemtrace {

// Fills in the analysis's rate and forecast.
void AddForecasts(Analysis& analysis);

}  // namespace tfmemtrace
