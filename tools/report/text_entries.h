// The numbered entries of the text report. One leak in many processes is one entry.
#pragma once

#include <vector>

#include "tools/analysis/analysis.h"

namespace tfmemtrace::report {

struct Entry {
  const Finding& first() const { return *findings.front(); }

  size_t number = 0;                     // From 1.
  std::vector<const Finding*> findings;  // Alike, and each in another process. The largest first.
};

// In the order of the findings.
std::vector<Entry> ListEntries(const Analysis& analysis);

}  // namespace tfmemtrace::report
