// Tells a loop that leaks from a long start-up. Both rise, but only the loop does the same again.
#pragma once

#include "tools/analysis/model/process.h"
#include "tools/analysis/trend/trend.h"

namespace tfmemtrace {

// Whether the owner's code ran again and again while it rose.
bool Recurs(const Process& process, const OwnerKey& owner, const Trend& trend);

// A total has no code of its own: its rise may be start-up if most of it is that of owners whose
// code does not recur.
bool MayBeStartUp(const Process& process, const Owner& total, const Trend& trend);

}  // namespace tfmemtrace
