#include "tools/analysis/views/pools.h"

#include <fmt/core.h>

#include <algorithm>

#include "tools/analysis/model/resident.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr int kTimelineSteps = 16;
constexpr double kLowUtilisation = 0.5;
constexpr double kLeastIdle = 256 * kMiB;

// With memory growth, the first region is as small as the first tensor allows.
bool ReservedAtOnce(const Track<Totals>& track, uint64_t reserved) {
  const auto first = std::ranges::find_if(
      track.changes(), [](const auto& change) { return change.value.reserved != 0; });
  return first->value.reserved == reserved && reserved >= 0.8 * first->value.limit;
}

std::string ExplainIdle(const PoolUse& pool, const Track<Totals>& track) {
  if (pool.peak >= kLowUtilisation * pool.reserved || pool.reserved - pool.peak < kLeastIdle) {
    return {};
  }
  const std::string figures =
      fmt::format("{} reserves {}, but its tensors never needed more than {}.", pool.memory.name,
                  FormatBytes(pool.reserved), FormatBytes(pool.peak));
  if (pool.memory.IsRam()) {
    return figures + " A pool keeps freed memory for later tensors; that is not a leak.";
  }
  const double index = IndexOfPool(pool.reserved);
  return figures +
         (index >= kLeastIdle ? " Its index takes " + FormatBytes(index) + " of RAM." : "") +
         " nvidia-smi shows the reservation, which is not a leak: " +
         (ReservedAtOnce(track, pool.reserved)
              ? "TensorFlow takes its whole limit at the start. To leave room for others, use "
                "set_memory_growth (allow_growth in 1.x) or a lower memory_limit "
                "(per_process_gpu_memory_fraction)."
              : "the pool grows by ever larger regions, and keeps them. To leave room for others, "
                "set a memory_limit (per_process_gpu_memory_fraction in 1.x).");
}

// A forked child has a copy of its parent's totals, whether it uses that memory or not.
bool IsOnlyInherited(const Trace& trace, uint32_t memory, const Track<Totals>& track) {
  return trace.process.forked && track.changes().size() == 1 &&
         std::ranges::find(trace.sites, memory, &Site::memory) == trace.sites.end();
}

PoolUse Measure(const Process& process, uint32_t memory, const Track<Totals>& track) {
  PoolUse pool{.process = &process,
               .memory = process.trace.catalog.MemoryOf(memory),
               .in_use = std::max(track.At(process.last_busy).in_use, track.Last().in_use),
               .peak = track.Last().peak_in_use,
               .limit = track.Last().limit};
  for (const auto& change : track.changes()) {
    pool.reserved = std::max(pool.reserved, change.value.reserved);
    if (change.value.device.used >= pool.fullest.used) pool.fullest = change.value.device;
  }
  // NVML counts the driver's own reserve as used. CUDA's size and nvidia-smi both leave it out.
  if (pool.limit >= pool.fullest.free) {
    pool.fullest.used = std::min(pool.fullest.used, pool.limit - pool.fullest.free);
  }
  if (const uint64_t room = pool.reserved != 0 ? pool.reserved : pool.limit; room != 0) {
    pool.utilisation = static_cast<double>(pool.peak) / static_cast<double>(room);
  }
  const Window whole{process.work.first, process.clock.size() - 1};
  for (int step = 1; step <= kTimelineSteps; ++step) {
    const size_t point = step < kTimelineSteps
                             ? process.clock.PointWithin(whole, 1.0 * step / kTimelineSteps)
                             : whole.last;
    pool.timeline.push_back({process.clock[point], track.At(point)});
  }
  pool.note = ExplainIdle(pool, track);
  return pool;
}

}  // namespace

std::vector<PoolUse> FindPoolUse(const Processes& processes) {
  std::vector<PoolUse> pools;
  for (const auto& process : processes) {
    const auto first = std::ssize(pools);
    for (const auto& [memory, track] : process->trace.totals) {
      if (track.Last().peak_in_use == 0 && !track.Last().device.IsKnown()) continue;
      if (IsOnlyInherited(process->trace, memory, track)) continue;
      pools.push_back(Measure(*process, memory, track));
    }
    std::ranges::stable_sort(pools.begin() + first, pools.end(), std::greater(), &PoolUse::peak);
  }
  return pools;
}

}  // namespace tfmemtrace
