#include "tools/analysis/diagnosis/post_mortem.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "tools/analysis/growth/history.h"
#include "tools/analysis/growth/start_up.h"
#include "tools/analysis/growth/warnings.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

// Less growth than this share of what is in use is not why the memory was full.
constexpr double kLeastLeak = 0.02;
constexpr double kLeastGrownHolder = 1 * kMiB;

std::optional<uint64_t> IfKnown(uint64_t bytes) {
  return bytes != 0 ? std::optional(bytes) : std::nullopt;
}

Totals TotalsOf(const Failure& failure, uint32_t memory) {
  const auto found = failure.totals.find(memory);
  return found != failure.totals.end() ? found->second : Totals();
}

// What the peak says stands in for advice that is the same for every job.
void AdviseFromPeak(const PeakHolders& peak, PostMortem& result) {
  const bool has_batch = std::ranges::count(peak.savings, "batch", &Saving::kind) != 0;
  if (peak.obstacle.empty() && !has_batch) return;
  std::vector<std::string> fixes;
  fixes.reserve(peak.savings.size());
  for (const Saving& saving : peak.savings) fixes.push_back(saving.Described());
  if (!peak.obstacle.empty()) fixes.emplace_back("Use a smaller model, or split it over devices.");
  result.peak = &peak;
  OomAdvice& advice = result.advice;
  const bool too_large =
      !peak.obstacle.empty() || (peak.fit && peak.fit->Needs() > peak.fit->limit);
  if (advice.diagnosis != OomDiagnosis::kFragmented) {
    advice.fixes = AdviseOnOom(result.facts, std::move(fixes)).fixes;
  } else if (too_large) {
    if (peak.obstacle.empty())
      advice.explanation += " The whole step would not fit even without gaps.";
    advice.fixes = std::move(fixes);
  } else {
    advice.fixes.insert(advice.fixes.end(), fixes.begin(), fixes.end());
  }
  if (!peak.obstacle.empty()) advice.explanation += " " + peak.obstacle;
}

class Examiner {
 public:
  Examiner(std::span<const Finding> findings, std::span<const PeakHolders> peaks,
           const Process& process)
      : findings_(findings),
        peaks_(peaks),
        process_(process),
        owner_of_(process.trace.sites.size()) {
    for (const Owner& owner : process.owners) {
      for (const uint32_t site : owner.sites) owner_of_[site] = &owner;
    }
  }

  PostMortem Examine(const Failure& failure) const {
    const Site& site = process_.trace.sites[failure.site];
    PostMortem result{.process = &process_,
                      .asker = owner_of_[failure.site],
                      .op = process_.trace.catalog.OpType(site.op),
                      .time = failure.time,
                      .last_time = failure.last_time,
                      .count = failure.repeats + 1,
                      .recoverable = failure.recoverable,
                      .retried = failure.retried,
                      .facts = FactsOf(failure, site.memory),
                      .device = SharesOf(failure, MemoryOf(site.memory))};
    const OomDiagnosis diagnosis = DiagnoseOom(result.facts);
    // When the device is full, whatever else the process has on it is in the way too.
    const bool whole_device = diagnosis == OomDiagnosis::kDeviceFull && result.device;
    result.holders = HoldersOf(failure, site.memory, whole_device);
    result.leak = WasLeak(result, diagnosis, WorkBefore(failure));
    result.facts.accumulating = result.leak == true;
    result.advice = AdviseOnOom(result.facts);
    if (whole_device) BlameShare(result);
    if (diagnosis == OomDiagnosis::kExhausted || result.leak == true) {
      result.advice.explanation += " " + ExplainGrowth(result);
    }
    const auto peak = std::ranges::find(peaks_, &failure, &PeakHolders::failure);
    if (peak != peaks_.end() && !whole_device && result.leak != true) AdviseFromPeak(*peak, result);
    return result;
  }

 private:
  Memory MemoryOf(uint32_t id) const { return process_.trace.catalog.MemoryOf(id); }

  static bool ShareADevice(const Memory& one, const Memory& other) {
    return !one.IsRam() && !other.IsRam() && one.device == other.device;
  }

  OomFacts FactsOf(const Failure& failure, uint32_t memory) const {
    const Totals totals = TotalsOf(failure, memory);
    // A pool with a limit reserves regions, even if it has none yet.
    const bool has_regions = totals.limit != 0 && MemoryOf(memory).kind != MemoryKind::kDevice;
    return {.allocator = MemoryOf(memory).name,
            .requested = failure.requested,
            .in_use = totals.in_use,
            .reserved = has_regions ? totals.reserved : IfKnown(totals.reserved),
            .limit = IfKnown(totals.limit),
            .largest_free = failure.largest_free,
            .device_free = failure.device_free,
            .device_total = failure.device_total,
            .device_refused = failure.region_refused};
  }

  std::optional<DeviceShares> SharesOf(const Failure& failure, const Memory& refuser) const {
    if (refuser.IsRam() || !failure.device_free || !failure.device_total) return std::nullopt;
    DeviceShares shares{fmt::format("cuda:{}", refuser.device), *failure.device_total,
                        *failure.device_free};
    for (const auto& [id, totals] : failure.totals) {
      const Memory memory = MemoryOf(id);
      if (!ShareADevice(memory, refuser)) continue;
      (memory.kind == MemoryKind::kDevice ? shares.direct : shares.pools) +=
          std::max(totals.in_use, totals.reserved);
    }
    shares.unseen = Less(shares.total, shares.free + shares.pools + shares.direct);
    return shares;
  }

  std::vector<Holder> HoldersOf(const Failure& failure, uint32_t memory, bool whole_device) const {
    std::map<const Owner*, double> sums;
    for (const Holding& holding : failure.holdings) {
      const Owner* owner = owner_of_[holding.site];
      if (owner->memory == memory ||
          (whole_device && ShareADevice(MemoryOf(owner->memory), MemoryOf(memory)))) {
        sums[owner] += holding.bytes;
      }
    }
    std::vector<Holder> holders;
    holders.reserve(sums.size());
    for (const auto& [owner, bytes] : sums) {
      // A pool that is mostly empty did not get its size from what grows in it.
      const Totals pool = TotalsOf(failure, owner->memory);
      const bool in_the_way = !whole_device || 2 * pool.in_use >= pool.reserved;
      holders.push_back(
          {owner, bytes, in_the_way ? GrownBy(*owner, bytes, WorkBefore(failure)) : 0});
    }
    std::ranges::stable_sort(holders, std::greater(), &Holder::bytes);
    return holders;
  }

  // A job that catches the error goes on with a full pool, so only what came before it counts.
  Window WorkBefore(const Failure& failure) const {
    const Window work = process_.work;
    const size_t asked = process_.clock.PointAt(failure.time - failure.waited);
    return {work.first, std::clamp(asked, work.first, work.last)};
  }

  double GrownBy(const Owner& owner, double held, Window before) const {
    if (!process_.CanJudge(before)) return 0;
    for (const Finding& finding : findings_) {
      // A finding that sums several lines goes by the largest, and stands for them all.
      if (finding.process == &process_ && finding.lines > 1 && finding.owner == owner) {
        return std::max(0.0, Gain(finding.series, {finding.onset, before.last}));
      }
    }
    const Trend trend =
        JudgeUntil(process_, HistoryOf(process_, owner), kLeastGrownHolder, before.last);
    const bool grows = trend.shape == Trend::kGrowing && Recurs(process_, owner, trend);
    // A line may load much once and leak little, so only what came since the onset is growth.
    return grows ? std::max(0.0, held - owner.series[trend.onset].bytes) : 0;
  }

  static double Grown(const PostMortem& result) {
    double grown = 0;
    for (const Holder& holder : result.holders) grown += holder.grown;
    return grown;
  }

  // It was a leak if the request would have fitted without the growth.
  std::optional<bool> WasLeak(const PostMortem& result, OomDiagnosis diagnosis,
                              Window before) const {
    if (diagnosis == OomDiagnosis::kRequestTooLarge) return false;
    const OomFacts& facts = result.facts;
    const uint64_t in_use = facts.in_use.value_or(0);
    uint64_t room = 0;
    if (diagnosis == OomDiagnosis::kExhausted && facts.reserved) {
      room = Less(facts.limit.value_or(0), in_use);
    } else if (diagnosis != OomDiagnosis::kFragmented) {
      room = facts.device_free.value_or(0);
    }
    const double missing = Less(facts.requested.value_or(0), room);
    const double grown = Grown(result);
    if (grown > 0 && grown >= std::max(missing, kLeastLeak * in_use)) return true;
    const bool is_known = process_.CanJudge(before) && DoubtAbout(process_).empty();
    return is_known ? std::optional(false) : std::nullopt;
  }

  static std::string ExplainGrowth(const PostMortem& result) {
    if (!result.leak) return "The trace cannot tell a leak from a working set that is too large.";
    if (!*result.leak) return "No leak took the room: the working set is too large.";
    const Holder& most = *std::ranges::max_element(result.holders, {}, &Holder::grown);
    const std::string where = Whereabouts(*most.owner);
    return fmt::format("A leak took the room: {} had piled up{} at {}.", FormatBytes(Grown(result)),
                       most.grown < Grown(result) ? ", most of all" : "", where);
  }

  // A log shows only that something else has the device. A trace can often say what.
  void BlameShare(PostMortem& result) const {
    const DeviceShares& device = *result.device;
    const bool in_pool = MemoryOf(result.asker->memory).kind != MemoryKind::kDevice;
    const uint64_t own = std::max(result.facts.in_use, result.facts.reserved).value_or(0);
    const uint64_t pools = Less(device.pools, in_pool ? own : 0);
    const uint64_t direct = in_pool ? device.direct : 0;
    std::string& why = result.advice.explanation;
    std::vector<std::string>& fixes = result.advice.fixes;
    why = fmt::format("The driver had {} free, and refused. ", FormatBytes(device.free));
    if (device.unseen >= std::max(pools, direct)) {
      why += fmt::format("{} is held by another process, or ", FormatBytes(device.unseen));
      if (process_.trace.available.contains("cupti")) {
        why += "by CUDA itself: CUPTI saw no call that allocated it.";
        return;
      }
      why += "by CUDA calls that a preload cannot see.";
      if (process_.trace.unavailable.contains("cupti")) return;  // A warning says why.
      fixes.insert(fixes.end() - 1,
                   "If there is none, run again with TFMEMTRACE_CUPTI=1, or tfmemtrace run "
                   "--cupti, to see the job's other CUDA calls.");
      return;
    }
    fixes.resize(result.leak == true ? 1 : 0);
    if (pools >= direct) {
      why += fmt::format("TensorFlow's pool has taken {} of the GPU.", FormatBytes(pools));
      fixes.emplace_back(
          "Leave room outside the pool: use set_memory_growth (allow_growth in 1.x) or a lower "
          "memory_limit (per_process_gpu_memory_fraction).");
    } else {
      why += fmt::format("The job's own CUDA calls hold {} outside the pool.", FormatBytes(direct));
      fixes.emplace_back("Free what those calls hold, or use a smaller batch.");
    }
  }

  std::span<const Finding> findings_;
  std::span<const PeakHolders> peaks_;
  const Process& process_;
  std::vector<const Owner*> owner_of_;  // By site.
};

bool AreAlike(const PostMortem& one, const PostMortem& other) {
  return std::tie(one.asker, one.op, one.recoverable, one.advice.diagnosis, one.leak) ==
         std::tie(other.asker, other.op, other.recoverable, other.advice.diagnosis, other.leak);
}

void AddOrFold(std::vector<PostMortem>& results, PostMortem result) {
  const auto earlier =
      std::ranges::find_if(results, [&](const PostMortem& each) { return AreAlike(each, result); });
  if (earlier == results.end()) return results.push_back(std::move(result));
  earlier->count += result.count;
  earlier->last_time = std::max(earlier->last_time, result.last_time);
}

}  // namespace

std::vector<PostMortem> FindPostMortems(const Processes& processes,
                                        std::span<const Finding> findings,
                                        std::span<const PeakHolders> peaks) {
  std::vector<PostMortem> results;
  for (const auto& process : processes) {
    if (process->trace.failures.empty()) continue;
    const Examiner examiner(findings, peaks, *process);
    for (const Failure& failure : process->trace.failures) {
      AddOrFold(results, examiner.Examine(failure));
    }
  }
  std::ranges::stable_sort(results, {}, [](const PostMortem& result) {
    return std::pair(result.recoverable, -(result.process->trace.process.start + result.last_time));
  });
  return results;
}

}  // namespace tfmemtrace
