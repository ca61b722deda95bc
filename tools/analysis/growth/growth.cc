#include "tools/analysis/growth/growth.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tools/analysis/growth/doubts.h"
#include "tools/analysis/growth/measure.h"
#include "tools/analysis/growth/spread.h"
#include "tools/analysis/model/resident.h"
#include "tools/analysis/trend/constants.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastTunedGrowth = 16 * kMiB;
constexpr double kLeastGrowthOfStacks = 256 * kKiB;  // A few dozen threads that wait.
constexpr double kLeastPlateau = 24 * kMiB;  // TensorFlow's first op sets up less than this.
constexpr double kPlateauWaver = 0.05;
constexpr double kLeastSurge = 128 * kMiB;
constexpr double kLeastSurgeShare = 0.3;  // Of all live bytes.
constexpr double kSurgeSeconds = 1;

// A buffer's level wavers, so it counts as full from when it stays near where it ends.
size_t FullFrom(const Series& series, size_t last) {
  const double slack =
      std::max(kPlateauWaver * series[last].bytes, trend::kSigmas * series[last].Sigma());
  size_t from = last;
  while (from > 0 && std::abs(series[from - 1].bytes - series[last].bytes) <= slack) --from;
  return from;
}

std::optional<Finding> FindPlateau(const Process& process, const Owner& owner,
                                   Judgement judgement) {
  const size_t last =
      std::max(judgement.seen, process.TearsDown() ? process.last_busy : process.work.last);
  const Series& series = owner.series;
  if (series[last].bytes >= series[judgement.seen].bytes) judgement.seen = last;
  if (owner.importing || series[judgement.seen].bytes < kLeastPlateau) return std::nullopt;
  judgement.onset = judgement.rate_from = 0;
  judgement.top = FullFrom(series, judgement.seen);
  judgement.rate = 0;
  const std::vector<Point>& points = process.trace.points;
  const size_t end =
      series.back().bytes >= series[judgement.seen].bytes ? points.size() - 1 : judgement.seen;
  const double held = points[end].time - points[judgement.top].time;
  if (held < ShortestProof(process.WorkSeconds())) return std::nullopt;
  return Measure(process, owner, Verdict::kPlateau, judgement);
}

// No trend can show in the allocation that killed a process, but nothing matters more.
std::optional<Finding> FindSurge(const Process& process, const Owner& owner) {
  const size_t last = process.clock.size() - 1;
  if (process.trace.ending != Ending::kDied || !process.trace.reaches_end || owner.importing ||
      !process.MemoryOf(owner).IsRam()) {
    return std::nullopt;
  }
  const size_t first = process.clock.PointBefore(process.clock[last] - kSurgeSeconds);
  const double before = first != last ? Highest(owner.series, {0, first}) : 0;
  // What it had no time to touch counts too.
  const double untouched =
      std::max(0.0, UntouchedOf(process, owner, last) -
                        (first != last ? UntouchedOf(process, owner, first) : 0));
  const double surge = owner.series[last].bytes + untouched - before;
  if (surge < std::max(kLeastSurge, kLeastSurgeShare * process.ram[last].bytes))
    return std::nullopt;
  Finding finding = Measure(process, owner, Verdict::kGrowing,
                            {{Trend::kGrowing, first, first, last, last, surge / kSurgeSeconds}});
  finding.sudden = true;
  finding.bytes += untouched;
  return finding;
}

// A large block rises while it is first written, as the index of a GPU pool does for a second or
// two. If it then stands full, the rise is over, whether or not the job has gone idle.
bool HasFilledUp(const Process& process, const Owner& owner, const Judgement& judgement,
                 double least) {
  if (judgement.until != fact::RoseUntil::kJobIdled) return false;
  size_t emptiest = judgement.onset;
  double most = 0;
  for (size_t point = judgement.onset; point < judgement.top; ++point) {
    const double untouched = UntouchedOf(process, owner, point);
    if (untouched > most) emptiest = point;
    most = std::max(most, untouched);
  }
  const Filling filling = FillingOf(process, owner, {emptiest, process.work.last});
  return filling.left < least && 2 * filling.written > Highest(owner.series, process.work) -
                                                           owner.series[judgement.onset].bytes;
}

// Adds what there is to say of `owner`. Returns whether that is a rise.
bool JudgeOwner(const Process& process, const Owner& owner, std::vector<Finding>& findings) {
  const double least = LeastGrowthOf(process, owner);
  Judgement judgement{{.seen = process.last_busy}};
  std::optional<Finding> finding;
  bool is_full = false;
  if (process.CanBeJudged() && Swing(owner.series, process.work) >= least) {
    judgement = Judge(process, HistoryOf(process, owner), least);
    const std::optional<Verdict> verdict = VerdictOf(process, owner, judgement);
    is_full = verdict && HasFilledUp(process, owner, judgement, least);
    if (verdict && !is_full) {
      finding = WithDoubts(Measure(process, owner, *verdict, judgement), judgement);
    }
  }
  if (!finding || finding->verdict != Verdict::kGrowing) {
    if (std::optional<Finding> surge = FindSurge(process, owner)) finding = std::move(surge);
  }
  if (process.CanBeJudged() && (!finding || finding->verdict != Verdict::kGrowing)) {
    if (auto plateau = FindPlateau(process, owner, judgement)) findings.push_back(*plateau);
  }
  if (finding) findings.push_back(*finding);
  return finding || is_full;
}

}  // namespace

// AUTOTUNE lets a pipeline's buffers grow for a while, above all the prefetch that it adds itself.
double LeastGrowthOf(const Process& process, const OwnerKey& owner) {
  const Catalog& catalog = process.trace.catalog;
  if (process.MemoryOf(owner).kind == MemoryKind::kStacks) return kLeastGrowthOfStacks;
  const std::string_view kind = catalog.StageKind(owner.holder);
  if (kind != "Prefetch" && !MakesParallelCalls(kind)) return LeastGrowth(process);
  const bool is_added = catalog.FindStage(owner.holder)->built_at == 0;
  return std::max(LeastGrowth(process), is_added ? 4 * kLeastTunedGrowth : kLeastTunedGrowth);
}

std::vector<Finding> FindGrowth(const Process& process) {
  std::vector<Finding> findings;
  std::map<std::pair<uint32_t, Subsystem>, std::vector<const Owner*>> remainder;
  for (const Owner& owner : process.owners) {
    if (!JudgeOwner(process, owner, findings) && process.CanBeJudged() && !owner.importing) {
      remainder[{owner.memory, owner.subsystem}].push_back(&owner);
    }
  }
  for (const auto& [key, owners] : remainder) {
    if (auto finding = FindSpreadGrowth(process, owners)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace tfmemtrace
