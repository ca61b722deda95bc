#include "tools/analysis/job/job.h"

#include <algorithm>
#include <map>

#include "tools/analysis/growth/doubts.h"
#include "tools/analysis/growth/measure.h"
#include "tools/analysis/growth/overlap.h"

namespace tfmemtrace {
namespace {

bool IsIn(MemoryKind kind, const Finding& finding) {
  return finding.process->MemoryOf(finding.owner).kind == kind;
}

// Children that pile up each copy a little. The fault is then with the line that starts them.
std::optional<Finding> CrowdBehind(const Finding& copies) {
  const Process& process = *copies.process;
  const Window rise = copies.rise;
  for (const Owner& owner : process.owners) {
    if (process.MemoryOf(owner).kind != MemoryKind::kChildren ||
        !BlocksPileUp(owner.series, process.clock, rise) ||
        2 * Gain(owner.series, rise) < Gain(copies.series, rise)) {
      continue;
    }
    const double rate = Gain(owner.series, rise) / process.clock.Seconds(rise);
    return Measure(process, owner, copies.verdict,
                   {{Trend::kGrowing, copies.onset, rise.first, rise.last, copies.seen, rate}});
  }
  return std::nullopt;
}

// The rate of what has been found in the RAM of one host.
double ExplainedOn(const std::string& host, std::span<const Finding> findings) {
  std::vector<const Finding*> all;
  all.reserve(findings.size());
  for (const Finding& finding : findings) all.push_back(&finding);
  return SumInRamOf(host, std::move(all)).bytes_per_second;
}

JobFootprint JudgeHost(const Processes& processes, const Process& clock,
                       std::vector<Finding>& findings) {
  const std::string& host = clock.trace.process.host;
  const HostFootprint books(processes, host);
  JobFootprint job{.clock = &clock, .series = books.AtPointsOf(clock), .peak = books.Peak()};
  // The longest process may be a launcher, whose own work ends long before the job's.
  const Window own{std::min(clock.work.first, clock.last_busy), clock.last_busy};
  const size_t end =
      clock.EndOfWork(job.series, own, [&](size_t point) { return job.series[point].bytes; });
  job.at_end = books.At(clock.trace.process.start + clock.clock[end]);
  if (!clock.CanBeJudged()) return job;

  const double explained = ExplainedOn(host, findings);
  const double least = explained > 0 ? LeastGrowth(clock) : LeastNotable(clock);
  const Judgement judgement = Judge(clock, HistoryOf(clock, job.series), least);
  if (judgement.shape != Trend::kGrowing) return job;
  job.bytes_per_second = judgement.rate;
  const double half = clock.clock.Seconds({clock.work.first, judgement.seen}) / 2;
  job.sustained = {host, std::min(judgement.rate, judgement.recent / half)};
  // A leak brings some overhead with it, so what is found explains up to twice as much.
  if (judgement.recent >= LeastNotable(clock) && judgement.rate > 2 * explained) {
    findings.push_back(SuspectTotal(clock, {{}, {}, job.series}, judgement, "the job's footprint"));
  }
  return job;
}

}  // namespace

void DropEchoes(const Process& process, const Processes& all, std::vector<Finding>& findings) {
  const auto rises = [](const Finding& finding) { return finding.verdict != Verdict::kPlateau; };
  const auto is_crowd = [&](const Finding& finding) {
    return IsIn(MemoryKind::kChildren, finding) && rises(finding) &&
           BlocksPileUp(finding.series, process.clock, finding.rise);
  };
  for (Finding& finding : findings) {
    if (!IsIn(MemoryKind::kCopied, finding) || !rises(finding)) continue;
    if (std::ranges::any_of(findings, is_crowd)) break;
    if (std::optional<Finding> crowd = CrowdBehind(finding)) finding = std::move(*crowd);
  }
  const bool has_crowd = std::ranges::any_of(findings, is_crowd);
  // If they do not pile up, children grow in their own traces, or by what they copy.
  const bool is_told_elsewhere =
      std::ranges::any_of(all, [&](const auto& other) { return other->parent == &process; }) ||
      std::ranges::any_of(findings, [&](const Finding& finding) {
        return IsIn(MemoryKind::kCopied, finding) && rises(finding);
      });
  std::erase_if(findings, [&](const Finding& finding) {
    if (IsIn(MemoryKind::kCopied, finding)) return has_crowd;
    return IsIn(MemoryKind::kChildren, finding) && !is_crowd(finding) &&
           (is_told_elsewhere || !rises(finding));
  });
}

JobFootprint JudgeFootprint(const Processes& processes, std::vector<Finding>& findings) {
  std::map<std::string_view, const Process*> longest;
  for (const auto& process : processes) {
    const Process*& known = longest[process->trace.process.host];
    if (known == nullptr || process->WorkSeconds() > known->WorkSeconds()) known = process.get();
  }
  JobFootprint fullest;
  for (const auto& [host, clock] : longest) {
    JobFootprint job = JudgeHost(processes, *clock, findings);
    if (fullest.clock == nullptr || job.peak > fullest.peak) fullest = std::move(job);
  }
  fullest.has_other_hosts = longest.size() > 1;
  return fullest;
}

}  // namespace tfmemtrace
