#include "tools/analysis/model/work.h"

#include <algorithm>

#include "tools/analysis/trend/constants.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastImports = 2 * kMiB;
constexpr double kLeastWork = 4 * kMiB;
constexpr int kLeastWorkingPoints = 5;  // Fewer may be stray samples of an import's own threads.
constexpr double kMostFleetingSamples = 128;
constexpr double kLongestBusyPause = 1.5;    // Between imports, while other code may be at work.
constexpr double kLongestImportPause = 600;  // A cold network disk can take minutes.
constexpr double kIdlePace = 1.0 / 8;  // Of the mean. A job that is slower than this is part idle.

// Libraries load in bursts, some of them on first use. An import in the middle of the job, though,
// does not make a start-up of what came before it.
size_t AfterImports(const Series& imports, const Series& others, const Clock& clock) {
  const double total = Highest(imports, {0, clock.size() - 1});
  size_t end = 0;
  for (size_t point = 1; point < clock.size() && total >= kLeastImports; ++point) {
    if (imports[point].bytes - imports[end].bytes < 0.02 * total) continue;
    const bool has_worked = others[point].allocated - others[end].allocated > kLeastWork;
    if (clock.Seconds({end, point}) > (has_worked ? kLongestBusyPause : kLongestImportPause)) break;
    end = point;
  }
  return end;
}

// Blocks that come and go between ticks show at no site. An import makes many of those too, but
// not so many samples, for so long, without keeping one.
bool HasChurned(const Trace& trace, Window window) {
  double seconds = 0;
  double bytes = 0;
  for (size_t point = window.first; point < window.last; ++point) {
    const Point& from = trace.points[point];
    const Point& to = trace.points[point + 1];
    bytes += to.allocated - from.allocated;
    if (to.allocated > from.allocated) seconds += to.Worked() - from.Worked();
  }
  const double interval = trace.points[window.last].sample_interval;
  return seconds > kLongestBusyPause &&
         bytes > std::max(kLeastWork, kMostFleetingSamples * interval);
}

// An import can go on for long and keep little, or allocate nothing at all while a library is read
// from a slow disk. It is over only when other code allocates, or the process exits.
size_t AfterSlowImports(const Trace& trace, const Series& imports, const Series& others,
                        size_t from) {
  const size_t last = imports.size() - 1;
  const bool began_earlier = from == 0 && others[0].allocated > kLeastWork;  // Than --from.
  if (began_earlier || Highest(imports, {0, last}) < kLeastImports) return from;
  size_t end = from;
  size_t last_import = from;
  int working_points = 0;
  for (size_t point = from + 1; point <= last; ++point) {
    const auto since = [&](const Series& series, size_t earlier) {
      return series[point].allocated - series[earlier].allocated;
    };
    if (since(others, from) > kLeastWork) return end;
    if (since(imports, point - 1) > 0) last_import = point;
    if (since(imports, end) > since(others, end)) {
      end = point;
      working_points = 0;
    } else if (since(others, point - 1) > 0) {
      ++working_points;
    }
    if (working_points == kLeastWorkingPoints || HasChurned(trace, {last_import, point}))
      return end;
  }
  return trace.ending == Ending::kExited && trace.reaches_end ? end : last;
}

// `done` is a measure of the work so far. Time in which the job computed counts in any case.
Effort EffortOf(const Clock& clock, Window work, const std::vector<double>& done,
                const std::vector<double>& cpu_time) {
  const double all = done[work.last] - done[work.first];
  Effort effort{std::vector<double>(clock.size()), work};
  std::vector<double>& seconds = effort.seconds;
  for (size_t point = 1; point < clock.size(); ++point) {
    const double share = all > 0 ? (done[point] - done[point - 1]) / all : 1;
    const double busy =
        std::max(share * clock.Seconds(work) / kIdlePace, cpu_time[point] - cpu_time[point - 1]);
    seconds[point] = seconds[point - 1] + std::min(clock.Seconds({point - 1, point}), busy);
  }
  // The idle end is where the effort falls furthest short of half the time: a CUSUM change point.
  // A job that often waits falls short all along, but no more than its ending is left to do there.
  double shortfall = 0;
  for (size_t point = work.last; point > work.first; --point) {
    if (done[work.last] - done[point] > kEnding * all) break;
    const double own =
        clock.Seconds({point, work.last}) / 2 - (seconds[work.last] - seconds[point]);
    if (own > shortfall) effort.busy.last = point;
    shortfall = std::max(shortfall, own);
  }
  return effort;
}

std::vector<double> StepsSoFar(const Trace& trace, const PythonCode& python) {
  std::vector<double> steps(trace.points.size());
  for (const auto& [key, track] : trace.counts) {
    if (key.counter != Counter::kSteps || python.Of(key.frame).importing) continue;
    track.ForEachPoint(steps.size(), [&](size_t point, double count) { steps[point] += count; });
  }
  return steps;
}

}  // namespace

Window FindWork(const Trace& trace, const PythonCode& python, const Clock& clock) {
  Series imports(clock.size());
  Series others(clock.size());
  for (const Site& site : trace.sites) {
    // A copied page is filed under the line that built it, which ran long before.
    const bool is_copy = trace.catalog.MemoryOf(site.memory).kind == MemoryKind::kCopied;
    Accumulate(python.Of(site.python).importing && !is_copy ? imports : others, site.levels);
  }
  const size_t imported = AfterImports(imports, others, clock);
  Window work{AfterSlowImports(trace, imports, others, imported), clock.size() - 1};
  while (work.last > work.first && trace.points[work.last].system.python_finalizing) --work.last;
  return work;
}

Effort MeasureEffort(const Trace& trace, const PythonCode& python, const Clock& clock,
                     Window work) {
  std::vector<double> allocated;
  std::vector<double> cpu_time;
  for (const Point& point : trace.points) {
    allocated.push_back(point.allocated);
    cpu_time.push_back(point.cpu_time);
  }
  Effort by_allocation = EffortOf(clock, work, allocated, cpu_time);
  const std::vector<double> steps = StepsSoFar(trace, python);
  // Steps that take up less than half of the job say nothing of the rest.
  double stepping = 0;
  for (size_t point = work.first; point < work.last; ++point) {
    if (steps[point + 1] <= steps[point]) continue;
    stepping += by_allocation.seconds[point + 1] - by_allocation.seconds[point];
  }
  const double all = by_allocation.seconds[work.last] - by_allocation.seconds[work.first];
  if (2 * stepping <= all) return by_allocation;
  Effort by_steps = EffortOf(clock, work, steps, std::vector<double>(clock.size()));
  by_steps.counts_steps = true;
  return by_steps;
}

size_t BeforeTeardown(const Series& series, std::span<const double> seconds, Window window) {
  const double from =
      seconds[window.last] - kEnding * (seconds[window.last] - seconds[window.first]);
  size_t first = window.last;
  while (first > window.first && seconds[first] > from) --first;
  const double top = Highest(series, {first, window.last});
  const double margin = trend::kMargin * (top - Lowest(series, window));
  // A level that wavers or sags is still part of the work.
  const auto has_fallen = [&](size_t point) {
    return top - series[point].bytes > margin + trend::kSigmas * series[point].Sigma();
  };
  size_t last = window.last;
  if (!has_fallen(last)) return last;
  while (has_fallen(last)) --last;
  while (last > first && series[last - 1].bytes > series[last].bytes) --last;
  // What has been falling for longer is no teardown.
  return last > first ? last : window.last;
}

}  // namespace tfmemtrace
