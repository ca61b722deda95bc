#include "tools/analysis/trend.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tfmemtrace {
namespace {

// Shares of the work's duration.
constexpr double kLateFrom = 0.4;       // Only what rises after this is growth.
constexpr double kTeardownFrom = 0.7;   // A fall before this is part of the work.
constexpr double kSustained = 0.1;      // A level that lasts so long is no spike.
constexpr double kLevelTail = 0.15;     // Level for so long at the end, it has stopped growing.
constexpr double kChurningTail = 0.06;  // Less will do if its line is still allocating.

constexpr int kSegments = 6;
constexpr int kLeastRisingSegments = 3;  // One or two steps are one-off loads.
constexpr double kSigmas = 3;

double Sigma(const Level& level) { return std::sqrt(std::max(level.variance, 0.0)); }

Window Segment(const Clock& clock, Window window, int index) {
  return {clock.PointWithin(window, 1.0 * index / kSegments),
          clock.PointWithin(window, 1.0 * (index + 1) / kSegments)};
}

// The last point before the script let go of what it had gathered.
size_t BeforeTeardown(const Series& series, const Clock& clock, Window work) {
  const double width = kSustained * clock.Seconds(work);
  double sustained = 0;
  for (size_t point = clock.PointWithin(work, kTeardownFrom); point <= work.last; ++point) {
    const size_t from = std::min(clock.PointAt(clock[point] - width), point);
    sustained = std::max(sustained, Lowest(series, {from, point}));
  }
  size_t last = work.last;
  while (series[last].bytes < sustained) --last;
  while (last > work.first && series[last - 1].bytes > series[last].bytes &&
         clock[work.last] - clock[last] < (1 - kTeardownFrom) * clock.Seconds(work)) {
    --last;
  }
  return last;
}

// At each point, the bytes that are never given back before `last`.
std::vector<double> FloorOf(const Series& series, size_t last) {
  std::vector<double> floor(last + 1, series[last].bytes);
  for (size_t point = last; point-- > 0;) {
    floor[point] = std::min(floor[point + 1], series[point].bytes);
  }
  return floor;
}

// A run can end at the top of a sawtooth, where the floor has had no chance to come down. So its
// last rise does not count if one as high and as long was given back before.
size_t BeforeLastTooth(const Series& series, const std::vector<double>& floor, const Clock& clock,
                       Window window) {
  size_t last = window.last;
  size_t foot = window.first;
  for (size_t point = window.first + 1; point <= window.last; ++point) {
    if (series[point].bytes > floor[point]) continue;
    const Window tooth{std::exchange(foot, point), point};
    const double from = clock[window.last] - 1.25 * clock.Seconds(tooth);
    const size_t cut = std::max(std::max<size_t>(clock.PointAt(from), 1) - 1, window.first);
    const double height = Highest(series, tooth) - floor[point];
    if (height > 0 && height >= 0.5 * (floor[window.last] - floor[cut])) last = std::min(last, cut);
  }
  return last;
}

class Floor {
 public:
  Floor(const Series& series, const Clock& clock, Window work)
      : series_(series),
        clock_(clock),
        seen_(BeforeTeardown(series, clock, work)),
        floor_(FloorOf(series, seen_)),
        known_{work.first, BeforeLastTooth(series, floor_, clock, {work.first, seen_})},
        late_{clock.PointWithin(known_, kLateFrom), known_.last} {
    for (size_t point = late_.first; point < late_.last; ++point) {
      const double fall = series[point].bytes - series[point + 1].bytes;
      fallen_ += std::max(fall, 0.0);
      falls_ += fall > 0 ? 1 : 0;
    }
  }

  size_t seen() const { return seen_; }
  Window known() const { return known_; }
  Window late() const { return late_; }
  double Rise(Window window) const { return floor_[window.last] - floor_[window.first]; }

  bool IsAboveNoise() const {
    // Samples that are alive at both ends have the same error at both, which cancels.
    const double before = series_[late_.first].variance;
    const double replaced = std::min(1.0, fallen_ / std::max(series_[late_.first].bytes, 1.0));
    const double variance = series_[late_.last].variance - before + 2 * replaced * before;
    // A working set that comes and goes makes the lowest point a matter of luck, until there are
    // many of them.
    const double luck = Swing() * std::min(0.5, 12.0 / std::max(falls_, 1));
    return Rise(late_) >= std::max(kSigmas * std::sqrt(std::max(variance, 0.0)), luck);
  }

  bool RisesThroughout() const {
    int rising = 0;
    for (int index = 0; index < kSegments; ++index) {
      rising += Rise(Segment(clock_, late_, index)) >= Rise(late_) / (4 * kSegments) ? 1 : 0;
    }
    return rising >= kLeastRisingSegments;
  }

  // Where the floor had all but reached its last level.
  size_t LevelFrom() const {
    const double slack = std::max(0.02 * Rise(known_), std::min(fallen_, Sigma(series_[seen_])));
    size_t point = known_.last;
    while (point > known_.first && Rise({point - 1, known_.last}) <= slack) --point;
    return point;
  }

  bool HasLevelledOff() const {
    const Window tail{LevelFrom(), known_.last};
    const Window climb{std::min(late_.first, tail.first), tail.first};
    if (clock_.Seconds(tail) <= 1.5 * LongestPause(climb)) return false;
    const double rate = Rise(climb) / std::max(clock_.Seconds(climb), 1e-3);
    const double due = rate * clock_.Seconds(tail);
    const double allocated = series_[tail.last].allocated - series_[tail.first].allocated;
    const bool churning = allocated >= 0.5 * due && due >= 2 * kSigmas * Sigma(series_[seen_]);
    return clock_.Seconds(tail) > (churning ? kChurningTail : kLevelTail) * clock_.Seconds(known_);
  }

 private:
  // How far the series usually rises above its floor.
  double Swing() const {
    std::vector<double> heights;
    for (size_t point = late_.first; point <= late_.last; ++point) {
      heights.push_back(series_[point].bytes - floor_[point]);
    }
    std::ranges::sort(heights);
    return heights[heights.size() * 9 / 10];
  }

  // The longest that the floor took to rise by a small step.
  double LongestPause(Window window) const {
    double longest = 0;
    size_t from = window.first;
    for (size_t point = window.first; point <= window.last; ++point) {
      if (Rise({from, point}) < Rise(window) / 50) continue;
      longest = std::max(longest, clock_.Seconds({std::exchange(from, point), point}));
    }
    return longest;
  }

  const Series& series_;
  const Clock& clock_;
  size_t seen_;
  std::vector<double> floor_;
  Window known_;  // Where the floor can be trusted.
  Window late_;
  double fallen_ = 0;
  int falls_ = 0;
};

}  // namespace

Trend FindTrend(const Series& series, const Clock& clock, Window work, double least) {
  if (Highest(series, work) < least) return {.seen = work.last};
  const Floor floor(series, clock, work);
  const Window late = floor.late();
  const bool covers_work = clock.Seconds(floor.known()) >= 0.5 * clock.Seconds(work);
  if (covers_work && clock.Seconds(late) > 0 && floor.Rise(late) >= least && floor.IsAboveNoise() &&
      floor.RisesThroughout() && !floor.HasLevelledOff()) {
    return {Trend::kGrowing, late, floor.seen(), floor.Rise(late) / clock.Seconds(late)};
  }
  // A buffer's level wavers, so it counts as full once it stays near where it ends.
  const double final = series[floor.seen()].bytes;
  const double slack = std::max(0.05 * final, 2 * Sigma(series[floor.seen()]));
  size_t from = floor.seen();
  while (from > 0 && std::abs(series[from - 1].bytes - final) <= slack) --from;
  const bool held = clock.Seconds({from, floor.seen()}) >= kChurningTail * clock.Seconds(work);
  const bool grew = series[0].bytes < 0.5 * final || from == 0;
  const bool is_a_tooth = final - floor.Rise({floor.known().last, floor.seen()}) < 0.5 * final;
  if (held && grew && !is_a_tooth && final >= least)
    return {Trend::kPlateau, {0, from}, floor.seen()};
  return {.seen = floor.seen()};
}

double SteadyDecline(const Series& series, const Clock& clock, Window window) {
  const double decline = series[window.first].bytes - series[window.last].bytes;
  int falling = 0;
  for (int index = 0; decline > 0 && index < kSegments; ++index) {
    const Window segment = Segment(clock, window, index);
    const double fall = series[segment.first].bytes - series[segment.last].bytes;
    falling += fall >= decline / (4 * kSegments) ? 1 : 0;
  }
  return falling >= kLeastRisingSegments ? decline : 0;
}

}  // namespace tfmemtrace
