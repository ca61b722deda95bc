#include "tools/report/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tools/common/units.h"
#include "tools/report/json_parts.h"
#include "tools/report/text_layout.h"
#include "tools/report/text_opening.h"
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

std::string Summary(const Analysis& before, const Analysis& after, const Diff& diff) {
  if (diff.outcome == Outcome::kInconclusive) return diff.doubt;
  if (diff.outcome == Outcome::kFixed) return WhatIsGone(diff) + " " + Headline(after);
  if (diff.outcome == Outcome::kSteady) return "Neither run shows a leak. " + Headline(after);
  if (after.bytes_per_second == 0) return Tally(diff);
  return fmt::format("{} Growth went from {} to {}.", Tally(diff),
                     FormatRate(before.bytes_per_second), FormatRate(after.bytes_per_second));
}

std::vector<std::string> Warnings(const Analysis& before, const Analysis& after) {
  std::vector<std::string> warnings;
  warnings.reserve(before.warnings.size() + after.warnings.size());
  for (const std::string& warning : before.warnings) warnings.push_back("BEFORE: " + warning);
  for (const std::string& warning : after.warnings) warnings.push_back("AFTER: " + warning);
  return warnings;
}

// "train.py:20, +2.0 GiB/h (12 MiB per epoch), in worker 1"
std::string Describe(const Problem& problem, const Analysis& run) {
  const Finding& finding = problem.largest();
  const bool has_rate = finding.verdict == Verdict::kGrowing && problem.bytes_per_second > 0;
  std::string text = Whereabouts(finding.owner) + ", " +
                     (has_rate ? FormatRate(problem.bytes_per_second) : FormatBytes(problem.bytes));
  const std::string paces = problem.findings.size() == 1 ? DescribePaces(finding) : "";
  if (!paces.empty()) text += " (" + paces + ")";
  if (run.processes.size() == 1) return text;
  const bool in_one = std::ranges::all_of(
      problem.findings, [&](const Finding* other) { return other->process == finding.process; });
  return text + (in_one ? ", in " : ", most of all in ") + finding.process->label;
}

std::string ChangeRows(const Analysis& before, const Analysis& after, const Diff& diff,
                       const Change& change, const Terminal& terminal) {
  constexpr std::array kLabels = {"New", "Remains", "Unknown", "Fixed"};
  const Finding& finding = change.problem().largest();
  std::string text =
      Section(kLabels[static_cast<size_t>(change.status)], {finding.diagnosis.title}, terminal);
  if (change.before) text += Detail("before", {Describe(*change.before, before)}, terminal);
  if (change.after) text += Detail("after", {Describe(*change.after, after)}, terminal);
  if (change.doubt != diff.doubt) text += Detail("note", {change.doubt}, terminal);
  if (change.after) text += Detail("fix", {finding.diagnosis.fix}, terminal);
  return text;
}

double PeakRss(const Analysis& run) { return run.processes.front()->trace.peak_rss; }

std::string RunRow(std::string_view label, const Analysis& run, const Terminal& terminal) {
  return terminal.Row(
      label, kLabelWidth,
      fmt::format("peak RSS {}, run {}", FormatBytes(PeakRss(run)), DescribeRun(run)));
}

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
          {"bytes_per_second", run.bytes_per_second},
          {"peak_rss_bytes", Whole(PeakRss(run))}};
}

}  // namespace

std::string RenderDiffText(const Analysis& before, const Analysis& after, const Diff& diff,
                           const Terminal& terminal) {
  constexpr std::array kStyles = {Style::kGreen, Style::kRed, Style::kRed, Style::kGreen,
                                  Style::kYellow};
  std::string text = Banner(OutcomeName(diff.outcome), kStyles[static_cast<size_t>(diff.outcome)],
                            Summary(before, after, diff), terminal) +
                     WarningRows(Warnings(before, after), terminal);
  for (const Change& change : diff.changes) {
    text += "\n" + ChangeRows(before, after, diff, change, terminal);
  }
  return text + "\n" + RunRow("Before", before, terminal) + RunRow("After", after, terminal);
}

std::string RenderDiffJson(const Analysis& before, const Analysis& after, const Diff& diff) {
  Json changes = Json::array();
  for (const Change& change : diff.changes) {
    changes.push_back({{"status", StatusName(change.status)},
                       {"before", ProblemJson(change.before)},
                       {"after", ProblemJson(change.after)},
                       {"doubt", OrNull(change.doubt)}});
  }
  return DumpJson({{"schema_version", kSchemaVersion},
                   {"outcome", OutcomeName(diff.outcome)},
                   {"summary", Summary(before, after, diff)},
                   {"changes", changes},
                   {"before", RunJson(before)},
                   {"after", RunJson(after)},
                   {"warnings", Warnings(before, after)}});
}

}  // namespace tfmemtrace::report
