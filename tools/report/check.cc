#include "tools/report/check.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/common/units.h"
#include "tools/report/json_parts.h"
#include "tools/report/text_finding.h"
#include "tools/report/text_layout.h"
#include "tools/report/text_opening.h"
#include "tools/report/wording.h"

namespace tfmemtrace::report {
namespace {

std::string Summary(const Audit& audit) {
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

std::vector<std::string> OneLineEach(const Analysis& analysis,
                                     const std::vector<const Finding*>& findings) {
  std::vector<std::string> rows;
  rows.reserve(findings.size());
  for (const Finding* finding : findings) {
    rows.push_back(fmt::format(
        "{}, {}: {}{}", finding->diagnosis.title, Whereabouts(finding->owner),
        finding->sudden ? FormatBytes(finding->bytes) : FormatRate(finding->bytes_per_second),
        InProcess(analysis, *finding->process)));
  }
  return rows;
}

}  // namespace

std::string RenderCheckText(const Analysis& analysis, const Audit& audit,
                            const Terminal& terminal) {
  const bool passed = audit.breaches.empty();
  std::string text = Banner(passed ? "passed" : "failed", passed ? Style::kGreen : Style::kRed,
                            Summary(audit), terminal) +
                     WarningRows(analysis.warnings, terminal);
  const bool too_fast = std::ranges::count(audit.breaches, "growth", &Breach::kind) != 0;
  const Options options;
  std::vector<Entry> shown;
  std::vector<const Finding*> rest;
  for (Entry entry : ListEntries(analysis)) {
    std::erase_if(entry.findings, [&](const Finding* finding) {
      return std::ranges::count(audit.growing, finding) == 0;
    });
    if (too_fast && !entry.findings.empty() && options.Shows(shown.size())) {
      shown.push_back(std::move(entry));
    } else {
      rest.insert(rest.end(), entry.findings.begin(), entry.findings.end());
    }
  }
  text += RenderFindings(analysis, shown, options, terminal);
  return text + "\n" +
         Section(too_fast ? "Also growing" : "In budget", OneLineEach(analysis, rest), terminal) +
         Section("Suppressed", OneLineEach(analysis, audit.suppressed), terminal) +
         Section("Note", audit.notes, terminal) + Section("Run", {DescribeRun(analysis)}, terminal);
}

std::string RenderCheckJson(const Analysis& analysis, const Audit& audit) {
  Json failures = Json::array();
  for (const Breach& breach : audit.breaches) {
    failures.push_back({{"kind", breach.kind}, {"message", breach.text}});
  }
  return DumpJson({{"schema_version", kSchemaVersion},
                   {"passed", audit.breaches.empty()},
                   {"summary", Summary(audit)},
                   {"failures", failures},
                   {"bytes_per_second", audit.bytes_per_second},
                   {"peak_rss_bytes", Whole(audit.peak_rss)},
                   {"findings", FindingsJson(audit.growing)},
                   {"suppressed", FindingsJson(audit.suppressed)},
                   {"notes", audit.notes},
                   {"warnings", analysis.warnings}});
}

}  // namespace tfmemtrace::report
