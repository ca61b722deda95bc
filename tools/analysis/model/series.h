// Values at each of a trace's points, and the stretch of them that is judged.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "tools/trace/trace.h"

namespace tfmemtrace {

using Series = std::vector<Level>;

// Points `first` to `last`, both included.
struct Window {
  size_t first = 0;
  size_t last = 0;
};

// Points have their time since the process started. Lengths of time leave out a notebook's Pauses.
class Clock {
 public:
  explicit Clock(std::span<const Point> points) {
    for (const Point& point : points) {
      times_.push_back(point.time);
      worked_.push_back(std::max(point.Worked(), worked_.empty() ? 0 : worked_.back()));
    }
  }

  double operator[](size_t point) const { return times_[point]; }
  size_t size() const { return times_.size(); }
  std::span<const double> worked() const { return worked_; }
  double Seconds(Window window) const { return worked_[window.last] - worked_[window.first]; }

  // `time` less the pauses before it.
  double Worked(double time) const {
    const size_t next = PointAt(time);
    const double worked = time - (times_[next] - worked_[next]);
    return next == 0 ? worked : std::max(worked, worked_[next - 1]);
  }

  // The first point at or after `time`, or else the last.
  size_t PointAt(double time) const { return Find(times_, time); }

  // The point before that one, or else the first.
  size_t PointBefore(double time) const { return std::max<size_t>(PointAt(time), 1) - 1; }

  // The earliest point from which it is at most `seconds` to `last`.
  size_t PointBack(size_t last, double seconds) const {
    return std::min(Find(worked_, worked_[last] - seconds), last);
  }

  // The point that lies `share` of the way through `window`.
  size_t PointWithin(Window window, double share) const {
    return std::clamp(Find(worked_, worked_[window.first] + share * Seconds(window)), window.first,
                      window.last);
  }

 private:
  static size_t Find(const std::vector<double>& times, double time) {
    return std::lower_bound(times.begin(), times.end() - 1, time) - times.begin();
  }

  std::vector<double> times_;
  std::vector<double> worked_;
};

// These add to a series of the same trace.
inline void Accumulate(Series& series, const LevelTrack& track) {
  track.live().ForEachPoint(series.size(), [&](size_t point, const LevelTrack::Live& live) {
    series[point] = series[point] + Level{live.bytes, live.blocks, live.variance};
  });
  track.allocated().ForEachPoint(
      series.size(), [&](size_t point, double bytes) { series[point].allocated += bytes; });
}

inline void Accumulate(Series& series, const Series& more) {
  for (size_t point = 0; point < series.size(); ++point) {
    series[point] = series[point] + more[point];
  }
}

inline std::span<const Level> Slice(const Series& series, Window window) {
  return std::span(series).subspan(window.first, window.last + 1 - window.first);
}

inline double Lowest(const Series& series, Window window) {
  return std::ranges::min(Slice(series, window), {}, &Level::bytes).bytes;
}

inline double Highest(const Series& series, Window window) {
  return std::ranges::max(Slice(series, window), {}, &Level::bytes).bytes;
}

// Whether the number of blocks rises in both halves of `window`.
inline bool BlocksPileUp(const Series& series, const Clock& clock, Window window) {
  const double middle = series[clock.PointWithin(window, 0.5)].blocks;
  return series[window.first].blocks < middle && middle < series[window.last].blocks;
}

inline double Swing(const Series& series, Window window) {
  return Highest(series, window) - Lowest(series, window);
}

// The most that it lies below an earlier high of the window.
inline double DeepestFall(const Series& series, Window window) {
  double highest = 0;
  double deepest = 0;
  for (const Level& level : Slice(series, window)) {
    highest = std::max(highest, level.bytes);
    deepest = std::max(deepest, highest - level.bytes);
  }
  return deepest;
}

inline double Gain(const Series& series, Window window) {
  return series[window.last].bytes - series[window.first].bytes;
}

}  // namespace tfmemtrace
