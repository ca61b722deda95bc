#include "tools/analysis/model/resident.h"

#include <algorithm>

namespace tfmemtrace {
namespace {

// A pool touches its regions from the front, so about as much is resident as it ever had in use.
uint64_t TouchedOf(const Totals& pool) { return std::min(pool.peak_in_use, pool.reserved); }

double KeptByPools(const Trace& trace, size_t point) {
  double kept = 0;
  for (const auto& [memory, track] : trace.totals) {
    const MemoryKind kind = trace.catalog.MemoryOf(memory).kind;
    const Totals totals = track.At(point);
    if (kind == MemoryKind::kDevicePool) kept += IndexOfPool(totals.reserved);
    if (kind != MemoryKind::kHostPool && kind != MemoryKind::kPinnedPool) continue;
    const uint64_t resident = kind == MemoryKind::kPinnedPool ? totals.reserved : TouchedOf(totals);
    kept += resident - std::min(resident, totals.in_use);
  }
  return kept;
}

// RSS less all that the trace accounts for. Below 0, some blocks have not been touched.
double Surplus(const Process& process, size_t point) {
  const System& system = process.trace.points[point].system;
  return system.rss - system.rss_files - process.ram[point].bytes - system.heap_free -
         KeptByPools(process.trace, point);
}

// What libraries have allocated and never touch, such as a BLAS's buffers.
double Untouched(const Process& process) {
  return std::max(0.0, -Surplus(process, process.work.first));
}

}  // namespace

Resident ExplainRss(const Process& process, size_t point) {
  // malloc counts pages that it has given back as free too. What was unexplained when the work
  // began, such as the libraries' static data, must not pass for those.
  const double baseline = std::max(0.0, Surplus(process, std::min(point, process.work.first)));
  const System& system = process.trace.points[point].system;
  Resident resident{.rss = system.rss, .other = system.rss};
  const auto take = [&](double bytes, double spare) {
    bytes = std::max(0.0, std::min(bytes, resident.other - spare));
    resident.other -= bytes;
    return bytes;
  };
  resident.files = take(system.rss_files, 0);
  const double untouched = std::min(Untouched(process), std::max(0.0, -Surplus(process, point)));
  resident.live = take(process.ram[point].bytes - untouched, 0);
  resident.kept_by_pools = take(KeptByPools(process.trace, point), baseline);
  resident.kept_by_malloc = take(system.heap_free, baseline);
  return resident;
}

double SlackOfGrowingPools(const Process& process, Window window) {
  double slack = 0;
  for (const auto& [memory, track] : process.trace.totals) {
    const Totals before = track.At(window.first);
    const Totals after = track.At(window.last);
    if (process.trace.catalog.MemoryOf(memory).kind == MemoryKind::kHostPool &&
        (after.peak_in_use > before.peak_in_use || after.reserved > before.reserved)) {
      slack += after.reserved - TouchedOf(after);
    }
  }
  return slack;
}

double UntouchedOf(const Process& process, const Owner& owner, size_t point) {
  double bytes = 0;
  for (const uint32_t site : owner.sites) bytes += process.trace.sites[site].untouched.At(point);
  return bytes;
}

Filling FillingOf(const Process& process, const Owner& owner, Window window) {
  Filling filling;
  for (const uint32_t index : owner.sites) {
    const Site& site = process.trace.sites[index];
    const double left = site.untouched.At(window.last);
    // Untouched pages also go when their block is freed, but then nothing is gained.
    const double written =
        std::min(site.untouched.At(window.first) - left,
                 site.levels.At(window.last).bytes - site.levels.At(window.first).bytes);
    if (written > 0) filling = {filling.written + written, filling.left + left};
  }
  return filling;
}

Series SeriesOf(const Process& process, double Resident::*part) {
  Series series(process.clock.size());
  for (size_t point = 0; point < series.size(); ++point) {
    series[point] = {.bytes = ExplainRss(process, point).*part,
                     .variance = process.ram[point].variance};
  }
  return series;
}

}  // namespace tfmemtrace
