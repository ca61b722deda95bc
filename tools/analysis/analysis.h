// The one analysis of a run, which every command draws on.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tools/analysis/finding.h"

namespace tfmemtrace {

struct AnalysisOptions {
  TimeRange range;
  std::vector<std::string> user_code;  // See PythonCode.
};

// When growth reaches the limit that it is nearest to.
struct Forecast {
  double seconds = 0;
  double limit = 0;
  std::string name;  // "memory limit", "RAM", or that of a pool.
};

struct Analysis {
  std::vector<std::unique_ptr<Process>> processes;  // The one with the highest peak first.
  Verdict verdict = Verdict::kInconclusive;
  std::string doubt;  // Why it is inconclusive, and what to do.
  bool complete = true;
  double bytes_per_second = 0;       // Of the findings that have a rate: see SumAtOnce.
  const Process* fastest = nullptr;  // That of the first finding in this sum.
  std::optional<Forecast> forecast;
  std::vector<Finding> findings;  // By verdict, then the largest first.
  std::vector<std::string> warnings;
  std::vector<std::string> notes;  // Worth knowing, but no cause for alarm.
};

// There is at least one trace.
Analysis Analyze(std::vector<Trace> traces, const AnalysisOptions& options);

// The process that worked for longest. It speaks for the run.
const Process& LongestProcess(const Analysis& analysis);

// Why more growth than was found cannot be ruled out, whatever the verdict. Empty if it can.
std::string DoubtAboutRun(const Analysis& analysis);

// See FindTraces for `paths`. Throws InputError.
Analysis AnalyzePaths(const std::vector<std::string>& paths, const AnalysisOptions& options);

}  // namespace tfmemtrace
