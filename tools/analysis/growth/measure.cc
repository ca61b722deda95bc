#include "tools/analysis/growth/measure.h"

#include <algorithm>

#include "tools/analysis/growth/deaths.h"
#include "tools/analysis/model/resident.h"
#include "tools/analysis/trend/constants.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

// Each is in bytes, or a share of what the process holds if that is more.
constexpr double kLeastGrowth = 1.5 * kMiB;
constexpr double kLeastGrowthShare = 0.002;
constexpr double kLeastNotable = 32 * kMiB;
constexpr double kLeastNotableShare = 0.05;
constexpr double kWarmUp = 0.4;  // Of a rise.

double Held(const Process& process) { return process.ram[process.last_busy].bytes; }

// What the owner holds under stacks that have not moved since before the rise, such as a set-up's.
Level Unmoved(const Process& process, const Owner& owner, Window rise) {
  Level unmoved;
  if (rise.first >= rise.last) return unmoved;
  for (const uint32_t site : owner.sites) {
    const LevelTrack& levels = process.trace.sites[site].levels;
    const Level change = levels.At(rise.last) - levels.At(rise.first);
    if (change.bytes == 0 && change.allocated == 0) unmoved = unmoved + levels.At(rise.last);
  }
  return unmoved;
}

}  // namespace

double LeastGrowth(const Process& process) {
  return std::max(kLeastGrowth, kLeastGrowthShare * Held(process));
}

double LeastNotable(const Process& process) {
  return std::max(kLeastNotable, kLeastNotableShare * Held(process));
}

std::optional<Verdict> VerdictOf(const Process& process, const OwnerKey& owner,
                                 const Trend& trend) {
  if (trend.shape == Trend::kGrowing) return Verdict::kGrowing;
  if (trend.shape == Trend::kNone || trend.recent < LeastNotable(process)) return std::nullopt;
  if (process.MemoryOf(owner).IsRam() && DiedNearLimit(process)) return Verdict::kGrowing;
  return trend.shape == Trend::kUnproven ? std::optional(Verdict::kInconclusive) : std::nullopt;
}

Finding Measure(const Process& process, const Owner& owner, Verdict verdict,
                const Judgement& judgement) {
  const size_t seen = judgement.peak.value_or(judgement.seen);
  // Neither a set-up nor a working set on the same line is part of the leak.
  const Level unmoved =
      verdict != Verdict::kPlateau ? Unmoved(process, owner, {judgement.onset, seen}) : Level();
  Level level = owner.series[seen] - unmoved;
  const double lasting = judgement.lasting - unmoved.bytes;
  if (const double share = lasting / level.bytes;
      verdict == Verdict::kGrowing && share > 0 && share < 1 - trend::kMargin) {
    level = {.bytes = lasting, .variance = share * level.variance};
  }
  Finding finding{.verdict = verdict,
                  .process = &process,
                  .owner = owner,
                  .series = owner.series,
                  .onset = judgement.onset,
                  .rise = {judgement.rate_from, judgement.top},
                  .seen = seen,
                  .bytes = level.bytes,
                  .bytes_error = 2 * level.Sigma(),
                  .bytes_per_second = judgement.rate,
                  .falls_back = judgement.falls_back};
  if (verdict != Verdict::kPlateau && judgement.until) {
    finding.doubts.emplace_back(fact::RoseUntil{process.clock[judgement.top], *judgement.until});
  }
  if (judgement.shape == Trend::kLevelling) {
    finding.doubts.emplace_back(fact::LevellingOff{judgement.limit});
  }
  // Without its first part, since a line's warm-up is other code than its leak.
  const size_t from = std::min(process.clock.PointWithin(finding.rise, kWarmUp),
                               std::max<size_t>(judgement.top, 1) - 1);
  for (const uint32_t site : owner.sites) {
    const LevelTrack& levels = process.trace.sites[site].levels;
    const double before = verdict != Verdict::kPlateau ? levels.At(from).bytes : 0;
    const double rise = levels.At(seen).bytes - before;
    if (rise > 0) finding.sites.push_back({site, rise});
  }
  std::ranges::stable_sort(finding.sites, std::greater(), &Holding::bytes);
  const Filling filling = FillingOf(process, owner, {from, seen});
  if (filling.left > 0 && 2 * filling.written > Gain(owner.series, {from, seen}))
    finding.room_left = filling.left;
  return finding;
}

}  // namespace tfmemtrace
