#include "tools/analysis/model/process.h"

#include <algorithm>

#include "tools/analysis/model/counts.h"
#include "tools/trace/notebook.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastSeconds = 0.8;
constexpr size_t kLeastPoints = 10;
constexpr double kIdleDrift = 0.05;  // Of what the process holds.

// CUDA maps pinned memory shared, so the kernel lists it with files. Yet it cannot be reclaimed,
// and its blocks count as live, so it belongs with the anonymous pages.
void CountPinnedAsAnonymous(Trace& trace) {
  for (const auto& [memory, track] : trace.totals) {
    const MemoryKind kind = trace.catalog.MemoryOf(memory).kind;
    if (kind != MemoryKind::kPinned && kind != MemoryKind::kPinnedPool) continue;
    for (size_t index = 0; index < trace.points.size(); ++index) {
      Point& point = trace.points[index];
      const Totals totals = track.At(index);
      const double pinned =
          std::min<double>(std::max(totals.in_use, totals.reserved), point.system.rss_files);
      point.system.rss_files -= pinned;
      point.anonymous = {point.anonymous.low + pinned, point.anonymous.high + pinned};
    }
  }
}

Trace Prepare(Trace trace) {
  ResolveCells(trace);
  CountPinnedAsAnonymous(trace);
  if (trace.points.empty()) {
    trace.points.emplace_back();
    trace.sites.clear();  // A time range may have missed the run.
    trace.counts.clear();
    trace.totals.clear();
  }
  return trace;
}

std::optional<SourceLine> LeakingSessions(const Process& process) {
  // Teardown deletes the open sessions, so the end is left out at first. But a job that waits
  // between sessions may hardly look busy.
  const Window busy = process.effort.busy;
  for (const Window window :
       {Window{busy.first, process.clock.PointWithin(busy, 0.8)}, process.work}) {
    const std::vector<LineCount> rising =
        RisingCounts(process.trace, process.python, process.clock, Counter::kLiveSessions, window);
    if (!rising.empty()) return rising.front().line;
  }
  return std::nullopt;
}

}  // namespace

Process::Process(Trace loaded, const std::vector<std::string>& user_code)
    : trace(Prepare(std::move(loaded))),
      clock(trace.points),
      python(trace.catalog, user_code),
      native(trace),
      work(FindWork(trace, python, clock)),
      effort(MeasureEffort(trace, python, clock, work)),
      growing_families(FindGrowingFamilies(trace.catalog)),
      ram(clock.size()) {
  owners = FindOwners({trace, python, native, growing_families, LeakingSessions(*this)});
  for (const Owner& owner : owners) {
    const Memory memory = MemoryOf(owner);
    if (memory.IsRam() && !memory.IsOutside()) Accumulate(ram, owner.series);
  }
  last_busy = EndOfWork(ram, effort.busy,
                        [&](size_t point) { return trace.points[point].system.Anonymous(); });
}

// A job may allocate little at its end and yet not be idle: it touches pages, or waits for a driver
// or a child.
size_t Process::EndOfWork(const Series& held, Window busy,
                          const std::function<double(size_t)>& resident) const {
  if (!TearsDown()) return clock.size() - 1;
  const size_t end = BeforeTeardown(held, effort.seconds, busy);
  const size_t last = BeforeTeardown(held, clock.worked(), work);
  return last > end && resident(end) < (1 - kIdleDrift) * resident(last) ? last : end;
}

bool Process::CanJudge(Window window) const {
  return clock.Seconds(window) >= kLeastSeconds && window.last - window.first >= kLeastPoints;
}

}  // namespace tfmemtrace
