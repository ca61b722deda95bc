#include "tools/analysis/work.h"

#include <algorithm>

#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastImports = 2 * kMiB;
constexpr double kLongestShutdown = 30;
constexpr double kLongestIdleEnd = 0.3;  // Of the work. After more, a level is a plateau.

size_t FirstReaching(const Series& series, double bytes) {
  return std::ranges::find_if(series, [&](const Level& level) { return level.bytes >= bytes; }) -
         series.begin();
}

size_t AfterImports(const Series& imports, const Clock& clock) {
  const double total = Highest(imports, {0, clock.size() - 1});
  if (total < kLeastImports) return 0;
  // Keras and the like are imported on first use, in bursts. Those that follow closely are part of
  // the start, but an import in the middle of the work does not make the work before it one.
  size_t end = FirstReaching(imports, std::min(0.1 * total, kLeastImports));
  if (clock[end] - clock[0] > 0.5 * clock.Seconds({0, clock.size() - 1})) return 0;
  for (size_t point = end; point < clock.size(); ++point) {
    if (imports[point].bytes - imports[end].bytes < 0.02 * total) continue;
    if (clock.Seconds({end, point}) > std::max(1.0, clock.Seconds({0, end})) &&
        imports[end].bytes > 0.25 * total) {
      break;
    }
    end = point;
  }
  return end;
}

// Python lets go of its modules only when it shuts down.
size_t BeforeShutdown(const Trace& trace, const Series& imports, size_t first) {
  size_t last = imports.size() - 1;
  if (trace.ending != Ending::kExited || !trace.reaches_end) return last;
  const double all = Highest(imports, {first, last});
  if (imports[last].bytes > 0.9 * all) return last;
  while (last > first && imports[last].bytes < 0.9 * all) --last;
  while (last > first && imports[last].bytes < imports[last - 1].bytes - 0.002 * all) --last;
  return last;
}

// A script that sleeps, saves or shuts down has stopped doing what leaked.
size_t BeforeIdleEnd(const Trace& trace, const Clock& clock, Window window) {
  const auto allocated_after = [&](size_t point) {
    return trace.points[window.last].allocated - trace.points[point].allocated;
  };
  const double late = allocated_after(clock.PointWithin(window, 0.4));
  size_t last = window.last;
  while (last > window.first && allocated_after(last - 1) <= 0.01 * late) --last;
  const bool is_short =
      clock.Seconds({last, window.last}) <= kLongestIdleEnd * clock.Seconds(window);
  return is_short ? last : window.last;
}

}  // namespace

Window FindWork(const Trace& trace, const PythonCode& python, const Clock& clock) {
  Series imports(clock.size());
  for (const Site& site : trace.sites) {
    if (python.Of(site.python).importing) Accumulate(imports, site.levels);
  }
  const size_t first = AfterImports(imports, clock);
  size_t last = BeforeShutdown(trace, imports, first);
  if (clock.Seconds({last, clock.size() - 1}) > kLongestShutdown) last = clock.size() - 1;
  return {first, BeforeIdleEnd(trace, clock, {first, last})};
}

}  // namespace tfmemtrace
