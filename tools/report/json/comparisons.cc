// The JSON of `check` and `diff`. docs/commands.md describes it.
#include "tools/report/comparison_wording.h"
#include "tools/report/json/parts.h"
#include "tools/report/render.h"

namespace tfmemtrace::report {
namespace {

Json ProblemJson(const std::optional<Problem>& problem) {
  if (!problem) return nullptr;
  const Json findings = FindingsJson(problem->findings);
  return {{"location", findings.front()["location"]},
          {"bytes", Whole(problem->bytes)},
          {"bytes_per_second", problem->bytes_per_second},
          {"findings", findings}};
}

Json RunJson(const Analysis& run) {
  return {{"run", run.processes.front()->trace.process.run},
          {"verdict", VerdictName(run.verdict)},
          {"complete", run.complete},
          {"bytes_per_second", run.outlook.of_findings},
          {"peak_rss_bytes", Whole(run.PeakRss())}};
}

}  // namespace

std::string RenderCheckJson(const Analysis& analysis, const Audit& audit) {
  Json failures = Json::array();
  for (const Breach& breach : audit.breaches) {
    failures.push_back({{"kind", breach.kind}, {"message", breach.text}});
  }
  return DumpJson({{"schema_version", kSchemaVersion},
                   {"passed", audit.breaches.empty()},
                   {"summary", SummaryOf(audit)},
                   {"failures", failures},
                   {"bytes_per_second", audit.bytes_per_second},
                   {"peak_rss_bytes", Whole(audit.peak_rss)},
                   {"footprint", FootprintJson(analysis)},
                   {"findings", FindingsJson(audit.growing)},
                   {"suppressed", FindingsJson(audit.suppressed)},
                   {"notes", audit.notes},
                   {"warnings", analysis.warnings}});
}

std::string RenderDiffJson(const Analysis& before, const Analysis& after, const Diff& diff) {
  Json changes = Json::array();
  for (const Change& change : diff.changes) {
    changes.push_back({{"status", StatusName(change.status)},
                       {"change", ChangeName(change)},
                       {"before", ProblemJson(change.before)},
                       {"after", ProblemJson(change.after)},
                       {"doubt", OrNull(change.doubt)}});
  }
  return DumpJson({{"schema_version", kSchemaVersion},
                   {"outcome", OutcomeName(diff.outcome)},
                   {"summary", SummaryOf(before, after, diff)},
                   {"changes", changes},
                   {"before", RunJson(before)},
                   {"after", RunJson(after)},
                   {"warnings", WarningsOf(before, after)}});
}

}  // namespace tfmemtrace::report
