#include "tools/report/wording.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace::report {
namespace {

// Whether its onset is worth a mention: most leaks start with the work.
bool StartsLate(const Finding& finding) {
  const Process& process = *finding.process;
  return finding.onset > process.clock.PointWithin(process.work, 0.1);
}

// A sentence to append, if there is a limit.
std::string DescribeForecast(const Outlook& outlook) {
  if (!outlook.forecast) return {};
  const Forecast& forecast = *outlook.forecast;
  const bool is_ram = forecast.name == "RAM";
  const std::string limit =
      fmt::format("{} {}", FormatBytes(forecast.limit), is_ram ? "of RAM" : forecast.name);
  if (forecast.seconds < 1) return fmt::format(" The {} leaves no more room.", limit);
  return fmt::format(" At this rate the {} is {} in about {}.", limit,
                     is_ram ? "used up" : "reached", FormatDuration(forecast.seconds));
}

// A sentence to append, if the findings' rates plainly do not add up to the headline's.
std::string DescribeShare(const Outlook& outlook) {
  constexpr double kNearlyAll = 0.75;
  if (outlook.of_findings >= kNearlyAll * outlook.bytes_per_second) return {};
  return fmt::format(" That is the job's whole footprint, and the findings are {} of it.",
                     FormatRate(outlook.of_findings));
}

std::string GrowingHeadline(const Analysis& analysis) {
  const Finding& first = analysis.findings.front();
  if (first.sudden) {
    return fmt::format("The process died just after {} allocated {}.", Whereabouts(first.owner),
                       FormatBytes(first.bytes));
  }
  std::string text = FormatRate(analysis.outlook.bytes_per_second);
  if (StartsLate(first)) text += " since " + FormatClock(first.process->clock[first.onset]);
  if (analysis.processes.size() > 1) text += ", most of all in " + analysis.outlook.fastest->label;
  return text + "." + DescribeForecast(analysis.outlook) + DescribeShare(analysis.outlook);
}

std::string SteadyHeadline(const Analysis& analysis) {
  std::string text = fmt::format("Nothing keeps growing in {} of work.",
                                 FormatDuration(analysis.longest->WorkSeconds()));
  if (!analysis.slowest_visible) return text;
  return fmt::format("{} A leak of less than about {} may take a longer run to show.", text,
                     FormatHourly(*analysis.slowest_visible));
}

// A job that does not get through its first steps cannot be traced for longer.
std::string InconclusiveHeadline(const Analysis& analysis) {
  if (analysis.post_mortems.empty() || analysis.post_mortems[0].recoverable) return analysis.doubt;
  return fmt::format(
      "The job ran out of memory at {}: see below. Whether it also leaks is open. {}",
      FormatClock(analysis.post_mortems[0].time), analysis.doubt);
}

std::string FragmentedHeadline(const Analysis& analysis) {
  const Finding& first = analysis.findings.front();
  const std::string rate =
      first.bytes_per_second > 0 ? ", " + FormatRate(analysis.outlook.bytes_per_second) : "";
  return fmt::format("{} malloc keeps {} that the job has freed{}.{}{}",
                     analysis.doubt.empty() ? "Nothing leaks, but" : "No leak is proven, but",
                     FormatBytes(first.bytes), rate, DescribeForecast(analysis.outlook),
                     DescribeShare(analysis.outlook));
}

}  // namespace

std::string Headline(const Analysis& analysis) {
  if (analysis.verdict == Verdict::kGrowing) return GrowingHeadline(analysis);
  if (analysis.verdict == Verdict::kSteady) return SteadyHeadline(analysis);
  if (analysis.verdict == Verdict::kInconclusive) return InconclusiveHeadline(analysis);
  return FragmentedHeadline(analysis);
}

std::string InProcess(const Analysis& analysis, const Process& process) {
  return analysis.processes.size() > 1 ? ", in " + process.label : "";
}

std::string SizeWithError(double bytes, double error) {
  if (bytes <= 0 || error < 0.005 * bytes) return FormatBytes(bytes);
  return fmt::format("{} ±{:.0f}%", FormatBytes(bytes), 100 * error / bytes);
}

std::string DescribeRate(const Finding& finding) {
  const bool has_rate = finding.bytes_per_second > 0 && !finding.sudden;
  return has_rate ? FormatRate(finding.bytes_per_second) : "";
}

std::string DescribePlateau(const Finding& finding) {
  const Process& process = *finding.process;
  const auto* levelling =
      finding.doubts.empty() ? nullptr : std::get_if<fact::LevellingOff>(&finding.doubts[0]);
  return fmt::format(
      "{}, {}: {}{}, {}", finding.diagnosis.title, Whereabouts(finding.owner),
      FormatBytes(finding.bytes),
      !process.MemoryOf(finding.owner).IsHost() ? " in " + process.MemoryOf(finding.owner).name
                                                : "",
      levelling != nullptr ? "levelling off near " + FormatBytes(levelling->limit)
                           : "level since " + FormatClock(process.clock[finding.rise.last]));
}

std::vector<Row> RowsOf(const Analysis& analysis, const Finding& finding) {
  const Process& process = *finding.process;
  std::vector<Row> rows;
  if (analysis.processes.size() > 1) rows.push_back({"process", process.label});
  if (const Memory memory = process.MemoryOf(finding.owner); !memory.IsHost()) {
    rows.push_back({"memory", memory.name});
  }
  rows.push_back({"grows", DescribePaces(finding)});
  if (finding.HasRate() && StartsLate(finding))
    rows.push_back({"since", FormatClock(process.clock[finding.onset])});
  std::ranges::copy(EvidenceRows(finding), std::back_inserter(rows));
  const std::vector<Point>& points = process.trace.points;
  if (finding.HasRate() && points.back().idle - points[finding.seen].idle >= 1) {
    rows.push_back({"notebook",
                    "It grew for as long as its cell ran. If that cell is meant to gather data, "
                    "this is no leak."});
  }
  return rows;
}

std::string DescribePaces(const Finding& finding) {
  std::string text;
  for (const Pace& pace : finding.paces) {
    text +=
        fmt::format("{}{} per {}", text.empty() ? "" : ", ", FormatBytes(pace.bytes), pace.unit);
    if (pace.line && pace.line != finding.owner.location)
      text += " of " + ShortLocation(*pace.line);
  }
  return text;
}

std::string DescribeOwner(const Process& process, const OwnerKey& owner) {
  std::string what(owner.importing ? "import" : SubsystemName(owner.subsystem));
  const MemoryKind kind = process.MemoryOf(owner).kind;
  if (kind == MemoryKind::kStacks) what += " threads";
  if (kind == MemoryKind::kChildren) what += " child processes";
  if (kind == MemoryKind::kCopied) what += " copied by workers";
  if (owner.holder != 0) what += " " + StageName(process.trace.catalog.StageKind(owner.holder));
  return what + ", " + Whereabouts(owner);
}

std::vector<std::pair<std::string_view, double>> RssParts(const Resident& resident) {
  std::vector<std::pair<std::string_view, double>> parts = {{"live", resident.live}};
  for (const auto& [name, bytes] : {std::pair{"kept by malloc", resident.kept_by_malloc},
                                    {"kept by pools", resident.kept_by_pools},
                                    {"code and mapped files", resident.files},
                                    {"other", resident.other}}) {
    if (bytes >= 0.005 * resident.rss && bytes > 0) parts.emplace_back(name, bytes);
  }
  return parts;
}

std::string DescribeRss(const Resident& resident) {
  std::string text;
  for (const auto& [name, bytes] : RssParts(resident)) {
    text += fmt::format(" {} {} {}", text.empty() ? '=' : '+', name, FormatBytes(bytes));
  }
  return FormatBytes(resident.rss) + text;
}

std::string DescribeRun(const Analysis& analysis) {
  const Process& main = *analysis.processes.front();
  const Trace& trace = main.trace;
  std::string text = trace.process.run.empty() ? trace.path : trace.process.run;
  text += analysis.processes.size() > 1 ? fmt::format(", {} processes", analysis.processes.size())
                                        : ", " + main.label;
  const Process& longest = *analysis.longest;
  const auto [first, last] = longest.work;
  text += fmt::format(", judged from {} to {}", FormatClock(longest.clock[first]),
                      FormatClock(longest.clock[last]));
  const double idle = longest.trace.points[last].idle - longest.trace.points[first].idle;
  if (idle >= 1) text += fmt::format(" less {} idle", FormatDuration(idle));
  if (const auto version = trace.available.find("tensorflow"); version != trace.available.end()) {
    text += ", TensorFlow " + version->second;
  }
  return text + (trace.process.exact ? ", exact" : ", sampled");
}

std::string DescribeCall(const NativeCall& call) {
  const std::string_view module = call.module.empty() ? "generated code" : BaseName(call.module);
  if (call.source.function.empty()) return fmt::format("{}+{:#x}", module, call.address);
  return fmt::format("{} ({})", call.source.function,
                     call.source.line != 0 ? ShortLocation(call.source) : std::string(module));
}

std::string Advice(const Finding& finding) {
  const Diagnosis& diagnosis = finding.diagnosis;
  return diagnosis.why + (diagnosis.why.empty() || diagnosis.fix.empty() ? "" : " ") +
         diagnosis.fix;
}

}  // namespace tfmemtrace::report
