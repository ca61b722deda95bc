// Questions that several formats ask of an analysis.
#pragma once

#include <algorithm>
#include <vector>

#include "tools/analysis/analysis.h"

namespace tfmemtrace::report {

// The one with the first finding, or else the largest.
inline const Process& LeadingProcess(const Analysis& analysis) {
  return analysis.findings.empty() ? *analysis.processes[0] : *analysis.findings[0].process;
}

// What the analysis says about an owner. Null if nothing.
inline const Finding* FindingOf(const Analysis& analysis, const Process& process,
                                const OwnerKey& owner) {
  const auto found = std::ranges::find_if(analysis.findings, [&](const Finding& finding) {
    return finding.process == &process && finding.owner == owner;
  });
  return found == analysis.findings.end() ? nullptr : &*found;
}

// The innermost frame first.
inline std::vector<SourceLine> PythonLines(const Process& process, uint32_t site) {
  return process.trace.catalog.Stack(PythonStackOf(process.trace.sites[site]));
}

}  // namespace tfmemtrace::report
