#include "tools/analysis/budget.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "tools/analysis/growth.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

// "b/c.py:7", "b/c.py:load" and "b/c.py", and so on for each tail of the path.
std::vector<std::string> NamesOf(const Finding& finding) {
  if (!finding.owner.location) return {Whereabouts(finding.owner)};
  const SourceLine& where = *finding.owner.location;
  const std::string path =
      (std::filesystem::path(finding.process->trace.process.directory) / where.file)
          .lexically_normal();
  std::vector<std::string> names;
  for (size_t start = 0; start < path.size(); ++start) {
    if (start != 0 && path[start - 1] != '/') continue;
    const std::string file = path.substr(start);
    names.insert(names.end(), {file, fmt::format("{}:{}", file, where.line),
                               fmt::format("{}:{}", file, where.function)});
  }
  return names;
}

bool Matches(const std::string& pattern, const Finding& finding) {
  return std::ranges::any_of(NamesOf(finding), [&](const std::string& name) {
    return name == pattern || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

// A pool of loaders is ended by a signal when its work is done.
bool IsEndedByItsParent(const Process& process) {
  const Process* parent = process.parent;
  return process.trace.ending == Ending::kDied && parent != nullptr &&
         parent->trace.ending == Ending::kExited &&
         (process.trace.process.forked || process.trace.peak_rss < parent->trace.peak_rss);
}

std::string_view WhyIncomplete(const Trace& trace) {
  if (trace.ending == Ending::kDied) return "died, or its trace was cut";
  if (trace.ending == Ending::kRunning) return "is still running";
  if (trace.ending == Ending::kSizeCap) return "went on after its trace reached the size cap";
  return trace.losses.damaged_stretches != 0 ? "has a damaged trace" : "";
}

class Auditor {
 public:
  Auditor(const Analysis& analysis, const Budget& budget) : analysis_(analysis), budget_(budget) {}

  Audit Run() && {
    SortFindings();
    CheckGrowth();
    CheckPeak();
    CheckCertainty();
    CheckCompleteness();
    return std::move(audit_);
  }

 private:
  void SortFindings() {
    std::set<std::string> unused(budget_.suppressions.begin(), budget_.suppressions.end());
    for (const Finding& finding : analysis_.findings) {
      if (finding.verdict == Verdict::kFragmented) {
        Note(fmt::format("malloc keeps {} that {} has freed. That counts only towards --max-peak.",
                         FormatBytes(finding.bytes), finding.process->label));
      }
      if (finding.verdict != Verdict::kGrowing) continue;
      bool suppressed = false;
      for (const std::string& pattern : budget_.suppressions) {
        if (!Matches(pattern, finding)) continue;
        suppressed = true;
        unused.erase(pattern);
      }
      (suppressed ? audit_.suppressed : audit_.growing).push_back(&finding);
    }
    for (const std::string& pattern : unused) {
      Note(fmt::format("--suppress '{}' matches nothing that grows.", pattern));
    }
  }

  void CheckGrowth() {
    for (const Finding* finding : audit_.growing) {
      if (finding->sudden) {
        Fail("growth", fmt::format("{} allocated {} just before its process died.",
                                   Whereabouts(finding->owner), FormatBytes(finding->bytes)));
      } else {
        audit_.bytes_per_second += finding->bytes_per_second;
      }
    }
    if (audit_.bytes_per_second <= budget_.growth) return;
    const std::string over =
        budget_.growth > 0 ? ", over the budget of " + FormatPlainRate(budget_.growth) : "";
    Fail("growth",
         fmt::format("Memory grows by {}{}.", FormatPlainRate(audit_.bytes_per_second), over));
  }

  void CheckPeak() {
    const Process& highest = *analysis_.processes.front();
    audit_.peak_rss = highest.trace.peak_rss;
    if (!budget_.peak) return;
    if (audit_.peak_rss > *budget_.peak) {
      return Fail("peak",
                  fmt::format("The RSS of {} reached {}, over the budget of {}.", highest.label,
                              FormatBytes(audit_.peak_rss), FormatBytes(*budget_.peak)));
    }
    for (const auto& process : analysis_.processes) {
      const auto host = process->trace.peaks.find(0);
      if (host == process->trace.peaks.end() || host->second.bytes <= *budget_.peak) continue;
      Note(fmt::format(
          "{} had {} allocated at {}: too briefly, or too little used, to show in RSS.",
          process->label, FormatBytes(host->second.bytes), FormatClock(host->second.time)));
    }
  }

  void CheckCertainty() {
    if (const std::string doubt = DoubtAboutRun(analysis_); !doubt.empty()) {
      return FailUnless(budget_.allow_inconclusive, "inconclusive",
                        "The run is inconclusive. " + doubt);
    }
    const Process& longest = LongestProcess(analysis_);
    const double slowest = SlowestVisibleLeak(longest);
    if (audit_.breaches.empty() && slowest > budget_.growth) {
      Note(fmt::format(
          "{} of work may not show a leak of less than about {}{}.",
          FormatDuration(longest.WorkSeconds()), FormatPlainRate(slowest),
          budget_.growth > 0 ? ", so it takes a longer run to enforce --max-growth" : ""));
    }
  }

  void CheckCompleteness() {
    size_t ended = 0;
    for (const auto& process : analysis_.processes) {
      const std::string_view why = WhyIncomplete(process->trace);
      if (IsEndedByItsParent(*process)) {
        ++ended;
      } else if (!why.empty()) {
        FailUnless(budget_.allow_incomplete, "incomplete",
                   fmt::format("The run is incomplete: {} {}.", process->label, why));
      }
    }
    if (ended != 0) {
      Note(fmt::format("{} of the job's children did not exit normally, but their parent did.",
                       ended));
    }
  }

  static std::string FormatPlainRate(double bytes_per_second) {
    return FormatBytes(3600 * bytes_per_second) + "/h";
  }

  void Note(std::string text) { audit_.notes.push_back(std::move(text)); }

  void Fail(std::string_view kind, std::string text) {
    audit_.breaches.push_back({kind, std::move(text)});
  }

  void FailUnless(bool allowed, std::string_view kind, const std::string& text) {
    if (allowed) return Note(text);
    Fail(kind, fmt::format("{} (--allow-{} accepts this.)", text, kind));
  }

  const Analysis& analysis_;
  const Budget& budget_;
  Audit audit_;
};

}  // namespace

Audit AuditRun(const Analysis& analysis, const Budget& budget) {
  return Auditor(analysis, budget).Run();
}

}  // namespace tfmemtrace
