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
  judgement.peak.reset();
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
  const double never_touched = first != last ? UntouchedOf(process, owner, first) : 0;
  const double untouched = std::max(0.0, UntouchedOf(process, owner, last) - never_touched);
  const double surge = owner.series[last].bytes + untouched - before;
  const double all = process.ram[last].bytes + never_touched;
  if (surge < std::max(kLeastSurge, kLeastSurgeShare * all)) return std::nullopt;
  Finding finding = Measure(process, owner, Verdict::kGrowing,
                            {{Trend::kGrowing, first, first, last, last, surge / kSurgeSeconds}});
  finding.sudden = true;
  finding.bytes += untouched;
  return finding;
}

// Whether most of the site's rise is one block that was written bit by bit, to its end.
bool HasFilledUp(const Process& process, const Site& site, size_t onset, double least) {
  const size_t last = process.work.last;
  double most = 0;
  for (const auto& [point, untouched] : site.untouched.changes()) {
    if (point >= onset && point <= last) most = std::max(most, untouched);
  }
  const Level gain = site.levels.At(last) - site.levels.At(onset);
  // A block that is replaced by ever larger ones is also written anew each time.
  const bool came_once = gain.allocated < 2 * gain.bytes;
  return came_once && 2 * most > gain.bytes && site.untouched.At(last) < least;
}

// A large block rises while it is first written, as the index of a GPU pool does for a second or
// two. If it then stands full, it has not merely paused with the job.
std::optional<Owner> WithoutFullBlocks(const Process& process, const Owner& owner,
                                       const Judgement& judgement, double least) {
  if (judgement.until != fact::RoseUntil::kJobIdled) return std::nullopt;
  Owner rest{owner, {}, Series(owner.series.size())};
  for (const uint32_t index : owner.sites) {
    const Site& site = process.trace.sites[index];
    if (HasFilledUp(process, site, judgement.onset, least)) continue;
    rest.sites.push_back(index);
    Accumulate(rest.series, site.levels);
  }
  return rest.sites.size() < owner.sites.size() ? std::optional(std::move(rest)) : std::nullopt;
}

std::optional<Finding> FindRise(const Process& process, const Owner& owner,
                                const Judgement& judgement) {
  const std::optional<Verdict> verdict = VerdictOf(process, owner, judgement);
  if (!verdict) return std::nullopt;
  return WithDoubts(Measure(process, owner, *verdict, judgement), judgement);
}

// Adds what there is to say of `owner`. Returns whether that is a rise, or one that is over.
bool JudgeOwner(const Process& process, const Owner& owner, std::vector<Finding>& findings) {
  const double least = LeastGrowthOf(process, owner);
  Judgement judgement{{.seen = process.last_busy}};
  std::optional<Finding> finding;
  std::optional<Owner> rest;
  if (process.CanBeJudged() && Swing(owner.series, process.work) >= least) {
    judgement = Judge(process, HistoryOf(process, owner), least);
    rest = WithoutFullBlocks(process, owner, judgement, least);
    finding = rest ? FindRise(process, *rest, Judge(process, HistoryOf(process, *rest), least))
                   : FindRise(process, owner, judgement);
  }
  if (!finding || finding->verdict != Verdict::kGrowing) {
    if (std::optional<Finding> surge = FindSurge(process, owner)) finding = std::move(surge);
  }
  if (process.CanBeJudged() && (!finding || finding->verdict != Verdict::kGrowing)) {
    if (auto plateau = FindPlateau(process, owner, judgement)) findings.push_back(*plateau);
  }
  if (finding) findings.push_back(*finding);
  return finding || rest;
}

// A plateau is said to be no leak, and so cannot be most of one as well.
bool IsPlateauWithin(const Finding& finding, const Finding& spread) {
  return finding.verdict == Verdict::kPlateau && finding.owner.memory == spread.owner.memory &&
         finding.owner.subsystem == spread.owner.subsystem &&
         2 * Gain(finding.series, spread.rise) > Gain(spread.series, spread.rise);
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
    std::optional<Finding> spread = FindSpreadGrowth(process, owners);
    if (!spread) continue;
    std::erase_if(findings, [&](const Finding& each) { return IsPlateauWithin(each, *spread); });
    findings.push_back(std::move(*spread));
  }
  return findings;
}

}  // namespace tfmemtrace
