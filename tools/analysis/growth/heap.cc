#include "tools/analysis/growth/heap.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "tools/analysis/model/resident.h"
#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastKept = 64 * kMiB;
constexpr double kLeastShareKept = 0.25;  // Of RSS without mapped files.

// The most that was live at once. A step's peak can fall between all points.
double MostLive(const Process& process, Window window) {
  const double seen = Highest(process.ram, window);
  const auto peak = process.trace.peaks.find(0);
  if (peak == process.trace.peaks.end() || peak->second.time < process.clock[process.work.first]) {
    return seen;
  }
  Series host(process.clock.size());
  for (const Owner& owner : process.owners) {
    if (owner.memory == 0) Accumulate(host, owner.series);
  }
  for (size_t point = 0; point < host.size(); ++point) {
    host[point].bytes += process.trace.points[point].untouched;  // The peak has that too.
  }
  return seen + std::max(0.0, peak->second.bytes - Highest(host, {0, host.size() - 1}));
}

struct HeapAt {
  size_t point = 0;
  double bytes = 0;
};

// Free chunks are counted seldom, and what was freed since passes for other memory. Unlike that, it
// is gone from there at a later point, and it fits between the live bytes and their peak.
HeapAt LargestHeap(const Process& process, Window window, double most_live) {
  HeapAt largest{window.first};
  double lasting = std::numeric_limits<double>::infinity();
  for (size_t point = window.last + 1; point-- > window.first;) {
    const Resident resident = ExplainRss(process, point);
    const double live = process.ram[point].bytes;
    lasting = std::min(lasting, resident.other);
    const double uncounted = std::min(resident.other - lasting, most_live - live);
    const double bytes = live + resident.kept_by_malloc + uncounted;
    if (bytes >= largest.bytes) largest = {point, bytes};
  }
  return largest;
}

Diagnosis DiagnoseFragmentation(const Process& process, double heap, double live) {
  Diagnosis diagnosis{.cause = "fragmentation", .title = "freed memory that malloc keeps"};
  diagnosis.facts = {fact::HeapSize{heap, live}};
  const std::string_view allocator = BaseName(process.trace.process.allocator);
  if (!allocator.starts_with("libc")) {
    diagnosis.why = fmt::format("{} keeps freed pages to use them again.", allocator);
    diagnosis.fix =
        "Have it release them sooner: TCMALLOC_RELEASE_RATE=10 for tcmalloc, "
        "MALLOC_CONF=dirty_decay_ms:0 for jemalloc.";
    return diagnosis;
  }
  diagnosis.why =
      "glibc gives threads arenas of their own, and what is freed in one is of no use to another. "
      "It returns pages only from the top of an arena.";
  diagnosis.fix =
      "Call ctypes.CDLL(\"libc.so.6\").malloc_trim(0) after each epoch, preload tcmalloc, or set "
      "MALLOC_MMAP_THRESHOLD_ below the size of the blocks that come and go.";
  return diagnosis;
}

// The owner that frees most is the one whose blocks left the holes.
void NameChurn(const Process& process, Window window, Finding& finding) {
  const Owner* most = nullptr;
  double widest = 0;
  for (const Owner& owner : process.owners) {
    if (owner.memory != 0 || !owner.location) continue;
    // Falls that go on can leave far more than their size, but one that is over cannot.
    const double ever = DeepestFall(owner.series, {process.work.first, window.last});
    const double fall = 2 * ever >= finding.bytes ? ever : DeepestFall(owner.series, window);
    if (fall > widest) most = &owner;
    widest = std::max(widest, fall);
  }
  if (most == nullptr || widest < 0.1 * finding.bytes) return;
  finding.owner.location = most->location;
  finding.diagnosis.facts.emplace_back(fact::FreedBy{*most, widest});
}

}  // namespace

std::optional<Finding> FindFragmentation(const Process& process) {
  // Neither a forked process nor a late start knows how much of the heap is live.
  const ProcessInfo& info = process.trace.process;
  if (!process.CanBeJudged() || info.forked || info.late) return std::nullopt;
  const Window busy{process.work.first, std::min(process.work.last, process.last_busy)};
  const Window late{process.clock.PointWithin(busy, 0.5), busy.last};
  // Between two fills a buffer's pages lie idle, but they are needed. So peaks are compared.
  const double live = MostLive(process, late);
  const auto [worst, heap] = LargestHeap(process, late, live);
  const System& system = process.trace.points[worst].system;
  if (heap - live < std::max(kLeastKept, kLeastShareKept * (system.rss - system.rss_files))) {
    return std::nullopt;
  }

  Finding finding{.verdict = Verdict::kFragmented,
                  .process = &process,
                  .owner = {.subsystem = Subsystem::kAllocator},
                  .series = SeriesOf(process, &Resident::kept_by_malloc),
                  .onset = process.work.first,
                  .rise = late,
                  .seen = worst,
                  .bytes = heap - live,
                  .bytes_error = 2 * process.ram[worst].Sigma(),
                  .diagnosis = DiagnoseFragmentation(process, heap, live)};
  NameChurn(process, late, finding);
  return finding;
}

Finding DescribeCreep(const Process& process, const Series& kept, const Trend& trend) {
  const Window rise{trend.rate_from, trend.top};
  const double bytes = kept[trend.top].bytes;
  const double live = Highest(process.ram, {process.clock.PointWithin(rise, 0.5), trend.top});
  Finding finding{
      .verdict = Verdict::kFragmented,
      .process = &process,
      .owner = {.subsystem = Subsystem::kAllocator},
      .series = kept,
      .onset = trend.onset,
      .rise = rise,
      .seen = trend.top,
      .bytes = bytes,
      .bytes_error = 2 * process.ram[trend.top].Sigma(),
      .bytes_per_second = trend.rate,
      .diagnosis = DiagnoseFragmentation(process, process.ram[trend.top].bytes + bytes, live)};
  NameChurn(process, rise, finding);
  return finding;
}

}  // namespace tfmemtrace
