// Works out how fast a job grows, and when that reaches a limit.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

// When growth reaches the limit that it is nearest to.
struct Forecast {
  double seconds = 0;
  double limit = 0;
  std::string name;  // "memory limit", "RAM", or that of a pool.
};

// The rate that a host's footprint is sure to have.
struct FootprintRate {
  std::string_view host;
  double bytes_per_second = 0;
};

struct Outlook {
  double bytes_per_second = 0;       // With what the footprint gains beyond the findings.
  double of_findings = 0;            // Of those that near a limit: see SumAtOnce.
  const Process* fastest = nullptr;  // That of the first finding in this sum.
  bool all_at_once = true;           // The sum has them all.
  std::optional<Forecast> forecast;
};

Outlook FindOutlook(std::span<const Finding> findings, const FootprintRate& footprint);

}  // namespace tfmemtrace
