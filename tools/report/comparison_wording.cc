#include "tools/report/comparison_wording.h"

#include <fmt/format.h>

#include <algorithm>

#include "tools/common/units.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

std::string Tally(const Diff& diff) {
  std::vector<std::string> parts;
  for (const auto& [status, name] : {std::pair{Status::kNew, "new"},
                                     {Status::kRemains, "remaining"},
                                     {Status::kUnknown, "unknown"},
                                     {Status::kFixed, "fixed"}}) {
    const auto count = std::ranges::count(diff.changes, status, &Change::status);
    if (count != 0) parts.push_back(fmt::format("{} {}", count, name));
  }
  return fmt::format("{}.", fmt::join(parts, ", "));
}

std::string WhatIsGone(const Diff& diff) {
  const auto leaks = std::ranges::count(diff.changes, Verdict::kGrowing, [](const Change& change) {
    return change.problem().largest().verdict;
  });
  if (leaks == 0) return "The fragmentation is gone.";
  return leaks == 1 ? "The leak is gone." : fmt::format("The {} leaks are gone.", leaks);
}

}  // namespace

std::string SummaryOf(const Audit& audit) {
  std::string text;
  for (const Breach& breach : audit.breaches) text += (text.empty() ? "" : " ") + breach.text;
  if (!text.empty()) return text;
  if (audit.growing.empty()) {
    text = audit.suppressed.empty() ? "No growth was found." : "All that grows is suppressed.";
  } else {
    text = fmt::format("Growth of {} is within the budget.", FormatRate(audit.bytes_per_second));
  }
  return fmt::format("{} RSS peaked at {}.", text, FormatBytes(audit.peak_rss));
}

std::string SummaryOf(const Analysis& before, const Analysis& after, const Diff& diff) {
  if (diff.outcome == Outcome::kInconclusive) return diff.doubt;
  if (diff.outcome == Outcome::kFixed) return WhatIsGone(diff) + " " + Headline(after);
  if (diff.outcome == Outcome::kSteady) return "Neither run shows a leak. " + Headline(after);
  if (after.outlook.of_findings == 0) return Tally(diff);
  return fmt::format("{} Growth went from {} to {}.", Tally(diff),
                     FormatRate(before.outlook.of_findings), FormatRate(after.outlook.of_findings));
}

std::vector<std::string> WarningsOf(const Analysis& before, const Analysis& after) {
  std::vector<std::string> warnings;
  warnings.reserve(before.warnings.size() + after.warnings.size());
  for (const std::string& warning : before.warnings) warnings.push_back("BEFORE: " + warning);
  for (const std::string& warning : after.warnings) warnings.push_back("AFTER: " + warning);
  return warnings;
}

}  // namespace tfmemtrace::report
