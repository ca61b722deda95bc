#include "tools/analysis/model/counts.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "tools/analysis/trend/trend.h"

namespace tfmemtrace {
namespace {

constexpr double kLeastCount = 3;

bool KeepsRising(const std::vector<int64_t>& values, const Clock& clock, Window window) {
  Curve curve;
  for (size_t point = window.first; point <= window.last; ++point) {
    const double seconds = clock.Seconds({0, point});
    const auto value = static_cast<double>(values[point]);
    curve.push_back({point, seconds, seconds, value, Envelope(value)});
  }
  return FindTrend(curve, {kLeastCount, ShortestProof(clock.Seconds(window))}).shape ==
         Trend::kGrowing;
}

std::vector<LineCount> CountsByLine(const Trace& trace, const PythonCode& python, Counter counter) {
  std::map<std::optional<SourceLine>, std::vector<int64_t>> by_line;
  for (const auto& [key, track] : trace.counts) {
    if (key.counter != counter || python.Of(key.frame).importing) continue;
    std::vector<int64_t>& sum = by_line[python.Of(key.frame).user_line];
    sum.resize(trace.points.size());
    track.ForEachPoint(sum.size(), [&](size_t point, int64_t count) { sum[point] += count; });
  }
  std::vector<LineCount> counts;
  counts.reserve(by_line.size());
  for (auto& [line, values] : by_line) counts.push_back({counter, line, std::move(values)});
  return counts;
}

}  // namespace

std::vector<LineCount> RisingCounts(const Trace& trace, const PythonCode& python,
                                    const Clock& clock, Counter counter, Window window) {
  std::vector<LineCount> counts = CountsByLine(trace, python, counter);
  std::erase_if(counts,
                [&](const LineCount& count) { return !KeepsRising(count.values, clock, window); });
  std::ranges::stable_sort(counts, {}, [&](const LineCount& count) { return -count.Rise(window); });
  return counts;
}

bool BlocksKeepRising(const Series& series, const Clock& clock, Window window) {
  std::vector<int64_t> blocks(series.size());
  std::ranges::transform(series, blocks.begin(),
                         [](const Level& level) { return std::llround(level.blocks); });
  return KeepsRising(blocks, clock, window);
}

int64_t PassesOf(const Trace& trace, Id stage, size_t point) {
  int64_t passes = 0;
  for (const auto& [key, track] : trace.counts) {
    if (key.counter == Counter::kStagePasses && key.stage == stage) passes += track.At(point);
  }
  return passes;
}

}  // namespace tfmemtrace
