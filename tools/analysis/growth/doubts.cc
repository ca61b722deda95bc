#include "tools/analysis/growth/doubts.h"

#include <algorithm>
#include <cmath>

#include "tools/analysis/growth/measure.h"
#include "tools/analysis/growth/start_up.h"
#include "tools/analysis/model/counts.h"
#include "tools/analysis/trend/constants.h"
#include "tools/common/text.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastShareInTotal = 0.5;

// A cell that reads a data set piece by piece rises as a leak does. If it has long ended, and
// TensorFlow did not work alongside it, nothing says that it was more than that.
bool IsCellThatLoaded(const Process& process, const OwnerKey& owner, Window rise) {
  const std::vector<Point>& points = process.trace.points;
  const double idle = points.back().idle - points[rise.last].idle;
  if (owner.subsystem != Subsystem::kPython || idle < trend::kMargin * process.WorkSeconds()) {
    return false;
  }
  const size_t middle = process.clock.PointWithin(rise, 0.5);
  return std::ranges::none_of(process.owners, [&](const Owner& other) {
    const auto allocated = [&](size_t point) { return other.series[point].allocated; };
    return other.subsystem != Subsystem::kPython && other.subsystem != Subsystem::kNative &&
           allocated(rise.first) < allocated(middle) && allocated(middle) < allocated(rise.last);
  });
}

// The idle end takes no time on the clock of effort, so any fall before it passes for teardown. But
// a job that lived on without the bytes for longer than they rose may only have loaded its data.
// Steps that went on during the rise rule that out.
bool WasFreedLongAgo(const Finding& finding, const Judgement& judgement) {
  const Process& process = *finding.process;
  if (judgement.until != fact::RoseUntil::kJobIdled || process.effort.counts_steps) return false;
  const Window rise{judgement.onset, judgement.top};
  const Window end{process.clock.PointBack(process.work.last, process.clock.Seconds(rise)),
                   process.work.last};
  return Highest(finding.series, end) - finding.series[rise.first].bytes <
         trend::kMargin * Gain(finding.series, rise);
}

std::optional<fact::MayBeOneOff> FindOneOff(const Finding& finding, const Judgement& judgement) {
  const Process& process = *finding.process;
  if (IsCellThatLoaded(process, finding.owner, finding.rise))
    return {{fact::MayBeOneOff::kCellEnded}};
  if (!Recurs(process, finding.owner, judgement)) return {{fact::MayBeOneOff::kStartUp}};
  if (WasFreedLongAgo(finding, judgement)) return {{fact::MayBeOneOff::kFreed}};
  return std::nullopt;
}

// A full buffer whose old elements came from another line, or a queue that moves from one stage to
// the next, grows for one owner as it shrinks for others. Returns whether the two cancel out.
bool NoteOffset(Finding& finding) {
  const Process& process = *finding.process;
  const Window late{process.clock.PointWithin(finding.rise, 0.5), finding.rise.last};
  const size_t middle = process.clock.PointWithin(late, 0.5);
  const double gain = Gain(finding.series, late);
  Series together = finding.series;
  const Owner* steepest = nullptr;
  for (const Owner& other : process.owners) {
    const double fall = -std::max(Gain(other.series, {late.first, middle}),
                                  Gain(other.series, {middle, late.last}));
    if (process.MemoryOf(other).IsRam() != process.MemoryOf(finding.owner).IsRam() || gain <= 0 ||
        2 * fall < trend::kMargin * gain ||
        Swing(other.series, late) > -(1 + trend::kMargin) * Gain(other.series, late)) {
      continue;
    }
    Accumulate(together, other.series);
    if (steepest == nullptr || Gain(other.series, late) < Gain(steepest->series, late))
      steepest = &other;
  }
  if (steepest == nullptr) return false;
  finding.doubts.emplace_back(
      fact::OffsetBy{*steepest, Gain(steepest->series, late) / process.clock.Seconds(late)});
  const double error = std::hypot(together[late.first].Sigma(), together[late.last].Sigma());
  return std::abs(Gain(together, late)) <= trend::kMargin / 2 * gain + trend::kSigmas * error;
}

// A leak may fill the heap's holes, and not raise RSS. Empty if there is no total to ask.
std::vector<History> TotalsOver(const Process& process, const OwnerKey& owner) {
  Series in_use(process.clock.size());
  const Memory memory = process.MemoryOf(owner);
  const auto pool = process.trace.totals.find(owner.memory);
  if (pool != process.trace.totals.end()) {
    pool->second.ForEachPoint(in_use.size(), [&](size_t point, const Totals& totals) {
      in_use[point].bytes = static_cast<double>(totals.in_use);
    });
    return {HistoryOf(process, in_use)};
  }
  if (!memory.IsRam() || memory.IsOutside()) return {};
  for (size_t point = 0; point < in_use.size(); ++point) {
    const System& system = process.trace.points[point].system;
    in_use[point].bytes = system.Anonymous() + system.swap - system.heap_free;
  }
  return {HistoryOf(process, &System::Anonymous, &Point::anonymous), HistoryOf(process, in_use)};
}

// After a late start, earlier blocks are in no site, so their frees are not seen. A full buffer
// that turns over then rises just as a leak does, and only an exact total tells the two apart.
bool MayReplaceEarlier(const Finding& finding) {
  const Process& process = *finding.process;
  if (!process.trace.process.late) return false;
  const std::vector<History> totals = TotalsOver(process, finding.owner);
  return !totals.empty() && std::ranges::none_of(totals, [&](const History& total) {
    const Trend trend =
        JudgeUntil(process, total, kLeastShareInTotal * LeastGrowth(process), finding.rise.last);
    return trend.shape >= Trend::kUnproven &&
           trend.rate >= kLeastShareInTotal * finding.bytes_per_second;
  });
}

// A cache or a shuffle buffer is full by the end of its first pass, which is often most of a short
// run. A line may build two, for training and validation. Only ever more of them grow after that.
bool HasAllOfItsInput(const Finding& finding) {
  const Process& process = *finding.process;
  const Id stage = finding.owner.holder;
  const std::string_view kind = process.trace.catalog.StageKind(stage);
  if (!Contains(kind, "Cache") && !kind.starts_with("Shuffle")) return false;
  const size_t last = process.clock.size() - 1;
  const int64_t loads = std::min<int64_t>(2, PassesOf(process.trace, stage, last));
  // One stage then stands for many, and its passes say nothing of the others.
  const auto is_its_family = [&](const StageFamily& each) { return each.stages.front() == stage; };
  if (loads == 0 || std::ranges::any_of(process.growing_families, is_its_family) ||
      !RisingCounts(process.trace, process.python, process.clock, Counter::kLiveIterators,
                    finding.rise)
           .empty()) {
    return false;
  }
  size_t full = last;
  while (full > 0 && PassesOf(process.trace, stage, full - 1) >= loads) --full;
  return Highest(finding.series, {full, last}) <
         Highest(finding.series, {0, full}) + LeastGrowth(process);
}

}  // namespace

Finding SuspectTotal(const Process& process, const Owner& total, const Judgement& judgement,
                     std::string title) {
  Finding suspect = Measure(process, total, Verdict::kInconclusive, judgement);
  suspect.diagnosis.title = std::move(title);
  if (MayBeStartUp(process, total, judgement)) suspect.doubts.emplace_back(fact::MayBeOneOff{});
  const Window rise{judgement.onset, judgement.top};
  for (const Owner& owner : process.owners) {
    const double gain = Gain(owner.series, rise);
    if (owner.location && process.IsPartOfTotal(owner, total.memory) &&
        gain - trend::kSigmas * owner.series[rise.last].Sigma() >
            kLeastShareInTotal * Gain(total.series, rise)) {
      suspect.diagnosis.facts.emplace_back(fact::MostlyAt{owner, gain});
      break;
    }
  }
  return suspect;
}

std::optional<Finding> WithDoubts(Finding finding, const Judgement& judgement) {
  const Process& process = *finding.process;
  const std::optional<fact::MayBeOneOff> one_off = FindOneOff(finding, judgement);
  if (one_off) finding.doubts.emplace_back(*one_off);
  const bool may_replace = MayReplaceEarlier(finding);
  if (may_replace) finding.doubts.emplace_back(fact::MayReplaceEarlier{});
  const bool is_full = HasAllOfItsInput(finding);
  if (is_full) finding.doubts.emplace_back(fact::InputEnded{});
  if (NoteOffset(finding) || one_off || may_replace || is_full) {
    finding.verdict = Verdict::kInconclusive;
  }
  const bool matters =
      finding.verdict == Verdict::kGrowing || judgement.recent >= LeastNotable(process);
  return matters ? std::optional(std::move(finding)) : std::nullopt;
}

}  // namespace tfmemtrace
