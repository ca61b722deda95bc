#include "tools/analysis/growth/warnings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "proto/framing.h"
#include "tools/analysis/growth/deaths.h"
#include "tools/analysis/growth/devices.h"
#include "tools/common/units.h"
#include "tools/trace/capabilities.h"

namespace tfmemtrace {
namespace {

constexpr double kMostLostBytes = 0.05;  // Of all that was allocated.
constexpr double kMostLostTime = 0.2;    // Of the work.

void WarnOfLosses(const Losses& losses, std::vector<std::string>& warnings) {
  if (losses.damaged_stretches != 0) {
    warnings.push_back(fmt::format(
        "The trace is damaged in {} {}, and {} of it could not be read. Sizes and lines may be "
        "wrong.",
        losses.damaged_stretches, losses.damaged_stretches == 1 ? "place" : "places",
        FormatDuration(losses.damaged_seconds)));
  }
  if (losses.allocations != 0) {
    warnings.push_back(fmt::format(
        "{} recorded {} lost ({}), so sizes may be too low. No free was lost.", losses.allocations,
        losses.allocations == 1 ? "allocation was" : "allocations were",
        FormatBytes(losses.bytes)));
  }
  if (losses.other != 0) {
    warnings.push_back(fmt::format(
        "{} other events were lost, so some bytes may lack their line or stage.", losses.other));
  }
}

bool UsesGpu(const Trace& trace) {
  return std::ranges::any_of(trace.totals, [&](const auto& entry) {
    return !trace.catalog.MemoryOf(entry.first).IsRam();
  });
}

void WarnOfCapabilities(const Trace& trace, std::vector<std::string>& warnings) {
  std::map<std::string_view, std::vector<std::string_view>> by_reason;
  for (const auto& [name, reason] : trace.unavailable) {
    // A job's helpers, such as the compilers that XLA runs, have no calls to miss.
    if (reason == framing::kCudaNotInitialised && !UsesGpu(trace)) continue;
    by_reason[reason].push_back(DescribeCapability(name));
  }
  for (const auto& [reason, lacks] : by_reason) {
    warnings.push_back(fmt::format("Unavailable: {} ({}).", fmt::join(lacks, "; "), reason));
  }
}

std::string DescribeLateStart(const Process& process) {
  const Trace& trace = process.trace;
  std::string text = fmt::format(
      "Tracing began while the process was running, so earlier memory was not seen. The {} that it "
      "held counts in the footprint, but has no lines; earlier shared memory does not count.",
      FormatBytes(trace.points.front().system.Anonymous()));
  const auto has_no_lines = [&](const auto& entry) {
    const Stage* consumer = trace.catalog.FindStage(entry.second.consumer);
    const auto feeds_it = [&](const auto& other) { return other.second.consumer == entry.first; };
    // TensorFlow adds stages of its own, but never a source.
    return consumer != nullptr && entry.second.built_at == 0 &&
           std::ranges::none_of(trace.catalog.stages(), feeds_it);
  };
  if (std::ranges::any_of(trace.catalog.stages(), has_no_lines)) {
    text +=
        " Pipelines that were built earlier have their stages, but not the lines that built them.";
  }
  if (UsesGpu(trace)) text += " CUDA calls outside TensorFlow's pools are not seen.";
  return text;
}

}  // namespace

std::vector<std::string> WarningsFor(const Process& process) {
  const Trace& trace = process.trace;
  std::vector<std::string> warnings;
  if (process.death_matters) warnings.push_back(DescribeDeath(process));
  if (trace.ending == Ending::kRunning) warnings.emplace_back("The process is still running.");
  if (trace.ending == Ending::kSizeCap) {
    warnings.emplace_back(
        "The trace reached its size cap, and the process went on untraced. TFMEMTRACE_MAX_SIZE "
        "raises the cap.");
  }
  if (trace.process.late && !trace.process.forked) warnings.push_back(DescribeLateStart(process));
  WarnOfLosses(trace.losses, warnings);
  WarnOfCapabilities(trace, warnings);
  for (const std::string& warning : process.native.Warnings()) warnings.push_back(warning);
  return warnings;
}

std::string DoubtAbout(const Process& process) {
  const Trace& trace = process.trace;
  if (trace.unavailable.contains("heap")) return "The heap was not traced.";
  if (trace.ends_before_range) {
    return fmt::format("There is nothing to judge: the trace ends at {}, before --from.",
                       FormatClock(trace.duration));
  }
  if (!process.CanBeJudged()) {
    return fmt::format(
        "There is too little to judge: {} of work after start-up. Trace at least a few seconds of "
        "the job's main loop.",
        FormatDuration(process.WorkSeconds()));
  }
  const double allocated = trace.points.back().allocated - trace.points.front().allocated;
  if (trace.losses.bytes > kMostLostBytes * allocated) {
    return "Too many allocations were lost to rule out growth. Run again with a larger "
           "TFMEMTRACE_SAMPLE, or with traces on a faster disk.";
  }
  if (trace.losses.damaged_seconds > kMostLostTime * process.WorkSeconds()) {
    return "Too much of the trace is damaged to rule out growth. Run the job again.";
  }
  return DoubtAboutDevices(process);
}

}  // namespace tfmemtrace
