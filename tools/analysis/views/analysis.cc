#include "tools/analysis/views/analysis.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "tools/analysis/diagnosis/diagnose.h"
#include "tools/analysis/growth/deaths.h"
#include "tools/analysis/growth/devices.h"
#include "tools/analysis/growth/growth.h"
#include "tools/analysis/growth/pace.h"
#include "tools/analysis/growth/sensitivity.h"
#include "tools/analysis/growth/totals.h"
#include "tools/analysis/growth/warnings.h"
#include "tools/analysis/job/victims.h"
#include "tools/analysis/model/labels.h"
#include "tools/analysis/peak/peaks.h"
#include "tools/analysis/views/suspects.h"
#include "tools/common/text.h"
#include "tools/store/files.h"

namespace tfmemtrace {
namespace {

bool IsGrowing(const Finding& finding) { return finding.verdict == Verdict::kGrowing; }

std::vector<Finding> FindingsOf(const Process& process, const Processes& all) {
  std::vector<Finding> findings = FindGrowth(process);
  DropEchoes(process, all, findings);
  Diagnose(process, findings);
  JudgeTotals(process, findings);
  std::ranges::move(JudgeDevices(process, findings), std::back_inserter(findings));
  for (Finding& finding : findings) finding.paces = PacesOf(finding);
  return findings;
}

// By what it has gained rather than by what it holds: a line may load much once, and leak little.
double Weight(const Finding& finding) {
  if (finding.verdict == Verdict::kPlateau || finding.verdict == Verdict::kFragmented)
    return finding.bytes;
  // The rate leaves out a working set on the same line, and an onset may follow a load.
  const double seconds = finding.process->clock.Seconds({finding.onset, finding.seen});
  return std::min(finding.bytes, finding.bytes_per_second * std::max(seconds, 1.0));
}

// Says which process `text` is about, if there are several.
std::string Labelled(const Analysis& analysis, const Process& process, const std::string& text) {
  return analysis.processes.size() > 1 ? process.label + ": " + text : text;
}

void WarnOfSeveralRuns(Analysis& analysis) {
  std::set<std::string_view> runs;
  for (const auto& process : analysis.processes) runs.insert(process->trace.process.run);
  runs.erase("");
  if (runs.size() < 2) return;
  analysis.warnings.push_back(
      fmt::format("These traces are of {} different runs ({}), and are read as one job. To compare "
                  "two runs, use tfmemtrace diff.",
                  runs.size(), fmt::join(runs, ", ")));
}

bool HasFile(const Process& process, std::string_view part) {
  const Catalog& catalog = process.trace.catalog;
  return std::ranges::any_of(catalog.frames(), [&](const auto& entry) {
    return Contains(catalog.Text(entry.second.file), part);
  });
}

void WarnOfUserCode(const std::vector<std::string>& parts, Analysis& analysis) {
  for (const std::string& part : parts) {
    const auto matches = [&](const auto& process) { return HasFile(*process, part); };
    if (std::ranges::any_of(analysis.processes, matches)) continue;
    analysis.warnings.push_back(
        fmt::format("--user-code '{}' matches no Python file in the traces.", part));
  }
}

void NoteEndedChildren(Analysis& analysis) {
  const auto count = std::ranges::count_if(analysis.processes, [](const auto& process) {
    return process->trace.ending == Ending::kDied && !process->death_matters;
  });
  if (count == 0) return;
  analysis.notes.push_back(fmt::format(
      "{} of the job's children ended without exiting, far from any memory limit, as a pool's "
      "workers do. Their parent exited normally.",
      count));
}

std::string DoubtAboutRun(const Analysis& analysis) {
  const double longest = analysis.longest->WorkSeconds();
  for (const auto& process : analysis.processes) {
    // Short-lived helpers have no say.
    if (!process->CanBeJudged() && process->WorkSeconds() < longest) continue;
    const std::string doubt = DoubtAbout(*process);
    if (!doubt.empty()) return Labelled(analysis, *process, doubt);
  }
  if (analysis.suspects.empty()) return {};
  const Finding& suspect = analysis.suspects.front();
  return Labelled(analysis, *suspect.process, DescribeSuspect(suspect));
}

// A small leak that is proven must not hide a large one that is not.
void WarnOfLargerSuspect(Analysis& analysis) {
  if (analysis.findings.empty() || !IsGrowing(analysis.findings.front())) return;
  const auto suspect = std::ranges::find_if(analysis.suspects, [&](const Finding& each) {
    return !each.sites.empty() && Weight(each) > Weight(analysis.findings.front());
  });
  if (suspect == analysis.suspects.end()) return;
  analysis.warnings.push_back(Labelled(
      analysis, *suspect->process, "A larger rise is not proven. " + DescribeSuspect(*suspect)));
}

// The bound of the process that is hardest to see into. Short-lived helpers have no say.
std::optional<double> SlowestVisible(const Analysis& analysis) {
  double slowest = 0;
  for (const auto& process : analysis.processes) {
    if (2 * process->WorkSeconds() < analysis.longest->WorkSeconds()) continue;
    const std::optional<double> own = SlowestVisibleLeak(*process);
    if (!own) return std::nullopt;
    slowest = std::max(slowest, *own);
  }
  return slowest;
}

// Takes out what grows in workers that are replaced. Returns whether there was any.
bool DropSawtooth(const Analysis& analysis, const Process& process,
                  std::vector<Finding>& findings) {
  const auto rises = [](const Finding& finding) { return finding.verdict != Verdict::kPlateau; };
  return std::ranges::any_of(findings, rises) && IsReplaceable(process, analysis.processes) &&
         std::erase_if(findings, rises) != 0;
}

void SortFindings(Analysis& analysis) {
  std::vector<Finding>& findings = analysis.findings;
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(finding.verdict, finding.is_side_effect, -Weight(finding));
  });
  const auto suspects = std::ranges::find(findings, Verdict::kInconclusive, &Finding::verdict);
  std::move(suspects, findings.end(), std::back_inserter(analysis.suspects));
  findings.erase(suspects, findings.end());
}

// A copy of a trace is the same process. Of two that were taken at different times, the later
// counts.
void DropCopies(std::vector<Trace>& traces) {
  std::map<std::tuple<std::string, std::string, uint32_t, double, std::string>, size_t> places;
  std::vector<Trace> kept;
  for (Trace& trace : traces) {
    const ProcessInfo& own = trace.process;
    const auto [place, is_new] =
        places.try_emplace({own.run, own.host, own.pid, own.start, own.executable}, kept.size());
    if (is_new || own.pid == 0) {
      kept.push_back(std::move(trace));
    } else if (trace.duration > kept[place->second].duration) {
      kept[place->second] = std::move(trace);
    }
  }
  traces = std::move(kept);
}

// A process counts the segments that its children left behind, under stacks from their traces.
void ShareStacks(std::vector<Trace>& traces) {
  for (Trace& heir : traces) {
    for (const Site& site : heir.sites) {
      if (site.python == 0 || heir.catalog.FindFrame(site.python) != nullptr ||
          heir.catalog.MemoryOf(site.memory).kind != MemoryKind::kShared) {
        continue;
      }
      for (const Trace& maker : traces) heir.catalog.BorrowStack(maker.catalog, site.python);
    }
  }
}

void AddViews(Analysis& analysis) {
  analysis.leading =
      analysis.findings.empty() ? analysis.processes[0].get() : analysis.findings[0].process;
  analysis.entries = ListEntries(analysis.findings);
  analysis.subsystems = TotalsBySubsystem(analysis.processes, analysis.findings);
  analysis.pools = FindPoolUse(analysis.processes);
  std::map<const Process*, std::vector<const Finding*>> own;
  for (const Finding& finding : analysis.findings) own[finding.process].push_back(&finding);
  for (const auto& process : analysis.processes) {
    analysis.views[process.get()] = ViewProcess(*process, own[process.get()]);
  }
}

}  // namespace

Analysis Analyze(std::vector<Trace> traces, const AnalysisOptions& options) {
  Analysis analysis;
  DropCopies(traces);
  ShareStacks(traces);
  std::ranges::stable_sort(traces, std::greater(), &Trace::peak_rss);
  for (Trace& trace : traces) {
    analysis.processes.push_back(std::make_unique<Process>(std::move(trace), options.user_code));
  }
  LabelProcesses(analysis.processes);
  FindVictims(analysis.processes);
  analysis.longest = std::ranges::max_element(analysis.processes, {}, &Process::WorkSeconds)->get();
  WarnOfSeveralRuns(analysis);
  WarnOfUserCode(options.user_code, analysis);
  size_t replaced = 0;
  for (const auto& process : analysis.processes) {
    std::vector<Finding> findings = FindingsOf(*process, analysis.processes);
    replaced += DropSawtooth(analysis, *process, findings) ? 1 : 0;
    process->death_matters =
        process->trace.ending == Ending::kDied &&
        (!WasEndedByParent(*process) || std::ranges::any_of(findings, IsGrowing));
    std::ranges::move(findings, std::back_inserter(analysis.findings));
    const Ending ending = process->trace.ending;
    analysis.complete &= (ending == Ending::kExited || ending == Ending::kDetached) &&
                         process->trace.losses.damaged_stretches == 0;
    for (const std::string& warning : WarningsFor(*process)) {
      analysis.warnings.push_back(Labelled(analysis, *process, warning));
    }
  }
  analysis.footprint = JudgeFootprint(analysis.processes, analysis.findings);
  SortFindings(analysis);
  WarnOfLargerSuspect(analysis);
  if (replaced != 0) {
    analysis.notes.push_back(fmt::format(
        "{} of the job's workers grew for as long as they lived. They are replaced as it goes on, "
        "and their memory goes with them.",
        replaced));
  }
  NoteEndedChildren(analysis);
  analysis.outlook = FindOutlook(analysis.findings, analysis.footprint.sustained);
  if (!analysis.outlook.all_at_once) {
    analysis.notes.emplace_back(
        "Not all of the growing processes ran at the same time. Only the rates of those that did "
        "are added up.");
  }
  analysis.doubt = DoubtAboutRun(analysis);

  const Verdict worst = analysis.findings.empty() ? Verdict::kSteady : analysis.findings[0].verdict;
  if (worst == Verdict::kGrowing || worst == Verdict::kFragmented) {
    analysis.verdict = worst;
  } else {
    analysis.verdict = analysis.doubt.empty() ? Verdict::kSteady : Verdict::kInconclusive;
  }
  if (analysis.doubt.empty() && worst != Verdict::kGrowing)
    analysis.slowest_visible = SlowestVisible(analysis);
  analysis.peaks = FindPeaks(analysis.processes, analysis.findings);
  analysis.post_mortems = FindPostMortems(analysis.processes, analysis.findings, analysis.peaks);
  AddViews(analysis);
  return analysis;
}

Analysis AnalyzePaths(const std::vector<std::string>& paths, const AnalysisOptions& options) {
  std::vector<Trace> traces;
  for (const std::string& path : FindTraces(paths)) {
    traces.push_back(LoadTrace(path, options.range));
  }
  return Analyze(std::move(traces), options);
}

}  // namespace tfmemtrace
