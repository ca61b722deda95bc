#include "tools/analysis/growth/history.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tfmemtrace {
namespace {

// Ages from 1/64 to 1/4 of the work are looked at. Older bytes show too little of it.
constexpr double kYoungestAge = 1.0 / 64;
constexpr double kOldestAge = 1.0 / 4;

Curve CurveOf(const Process& process, const Series& series) {
  Curve curve;
  curve.reserve(series.size());
  for (size_t point = 0; point < series.size(); ++point) {
    const double seconds = process.clock.Seconds({0, point});
    const double bytes = series[point].bytes;
    const Envelope ends(point != 0 ? series[point - 1].bytes : bytes, bytes);
    curve.push_back({point, seconds, seconds, bytes, ends, series[point].variance});
  }
  return curve;
}

// A line's leak and its working set are seldom the same site, so each is looked at by itself.
// Sites seldom peak together: the lows add up, but only the widest swing counts towards the high.
void AddSites(const Process& process, std::span<const uint32_t> sites, Curve& curve) {
  std::vector<double> lows(curve.size());
  std::vector<double> widest(curve.size());
  for (const uint32_t site : sites) {
    const LevelTrack& track = process.trace.sites[site].levels;
    std::vector<double> allocated(curve.size());
    track.allocated().ForEachPoint(curve.size(),
                                   [&](size_t at, double all) { allocated[at] = all; });
    auto swing = track.swings().begin();
    for (const LevelTrack::Swing& each : track.swings()) {
      if (each.point < curve.size())
        widest[each.point] = std::max<double>(widest[each.point], each.high - each.low);
    }
    double before = 0;
    track.live().ForEachPoint(curve.size(), [&](size_t point, const LevelTrack::Live& live) {
      while (swing != track.swings().end() && swing->point < point) ++swing;
      const bool swings = swing != track.swings().end() && swing->point == point;
      lows[point] += std::min<double>({before, live.bytes, swings ? swing->low : before});
      before = live.bytes;
      if (live.bytes <= 0) return;
      const double freed = std::clamp(allocated[point] / live.bytes - 1, 0.0, 1.0);
      curve[point].turnover += freed * live.variance;
    });
  }
  for (size_t point = 1; point < curve.size(); ++point) {
    curve[point].envelope.Include({lows[point], lows[point] + widest[point]});
  }
}

OldBytes OlderThan(uint32_t age_class, const Process& process, const Owner& owner) {
  Series series(process.clock.size());  // `allocated` has the bytes that were freed.
  const double end = process.clock[series.size() - 1];
  for (const uint32_t site : owner.sites) {
    for (const AgeChange& change : process.trace.sites[site].ages) {
      if (change.age_class < age_class || change.time > end) continue;
      Level& level = series[process.clock.PointAt(change.time)];
      level = level + Level{.bytes = change.gained, .allocated = change.freed};
    }
  }
  std::partial_sum(series.begin(), series.end(), series.begin());
  for (size_t point = 0; point < series.size(); ++point) {
    const Level& all = owner.series[point];
    Level& old = series[point];
    old.bytes = std::min(old.bytes, all.bytes);  // Ages learn of a free only at the next census.
    old.variance = old.bytes * all.variance / std::max(all.bytes, 1.0);
  }
  const Window busy{process.work.first, std::min(process.effort.busy.last, process.last_busy)};
  const Level late = series[busy.last] - series[process.clock.PointWithin(busy, 0.5)];
  return {std::exp2(age_class) / 1000, CurveOf(process, series), late.allocated};
}

// `seconds` is the clock that gives the shape.
Trend JudgeWindow(const History& history, Demands demands, std::span<const double> seconds,
                  Window window) {
  const auto slice = [&](const Curve& whole) {
    Curve curve(whole.begin() + window.first, whole.begin() + window.last + 1);
    for (Reading& reading : curve) reading.work = seconds[reading.point];
    return curve;
  };
  demands.peaks = history.has_true_peaks;
  std::vector<OldBytes> old;
  old.reserve(history.old.size());
  for (const OldBytes& bytes : history.old)
    old.push_back({bytes.age, slice(bytes.curve), bytes.freed});
  return FindTrend(slice(history.curve), demands, old);
}

Window WithoutTeardown(const Process& process, const History& history,
                       std::span<const double> seconds, Window window) {
  if (!process.TearsDown()) return window;
  Series series;
  series.reserve(history.curve.size());
  for (const Reading& reading : history.curve)
    series.push_back({reading.value, 0, reading.turnover});
  return {window.first, BeforeTeardown(series, seconds, window)};
}

std::vector<double> WallSeconds(const Process& process) {
  std::vector<double> seconds(process.clock.size());
  for (size_t point = 0; point < seconds.size(); ++point) {
    seconds[point] = process.clock.Seconds({0, point});
  }
  return seconds;
}

// Whether its line stopped in the script's ending, and rose at half its mean rate or more until
// then. The last trickle into a cache stops too.
bool RisesToItsEnd(const Process& process, const History& history) {
  const Window life{process.work.first, history.last_allocation.value_or(0)};
  if (life.last <= life.first || life.last >= process.work.last ||
      life.last < process.clock.PointWithin(process.effort.busy, 1 - kEnding)) {
    return false;
  }
  const auto gain_from = [&](double share) {
    return history.curve[life.last].value -
           history.curve[process.clock.PointWithin(life, share)].value;
  };
  return 2 * gain_from(1 - kEnding) >= kEnding * gain_from(0);
}

}  // namespace

History HistoryOf(const Process& process, const Owner& owner) {
  History history{CurveOf(process, owner.series)};
  AddSites(process, owner.sites, history.curve);
  const Series& series = owner.series;
  history.last_allocation =
      std::ranges::lower_bound(series, series.back().allocated, {}, &Level::allocated) -
      series.begin();
  if (!process.trace.youngest_age_class) return history;
  const double milliseconds = 1000 * process.clock.Seconds(process.effort.busy);
  for (uint32_t age_class = *process.trace.youngest_age_class;
       std::exp2(age_class) <= kOldestAge * milliseconds; ++age_class) {
    if (std::exp2(age_class) < kYoungestAge * milliseconds) continue;
    history.old.push_back(OlderThan(age_class, process, owner));
  }
  return history;
}

History HistoryOf(const Process& process, const Series& series) {
  History history{CurveOf(process, series), {}, false};
  for (Reading& reading : history.curve) reading.turnover = reading.variance;
  return history;
}

History HistoryOf(const Process& process, const std::function<double(const System&)>& value,
                  Envelope Point::*envelope) {
  Series series;
  series.reserve(process.clock.size());
  for (const Point& point : process.trace.points) series.push_back({value(point.system)});
  History history{CurveOf(process, series)};
  for (Reading& reading : history.curve) {
    reading.envelope.Include(process.trace.points[reading.point].*envelope);
  }
  return history;
}

Trend JudgeUntil(const Process& process, const History& history, double least, size_t last) {
  const Window window{process.work.first, std::clamp(last, process.work.first, process.work.last)};
  return JudgeWindow(history, {least, ShortestProof(process.clock.Seconds(window))},
                     WallSeconds(process), window);
}

Judgement Judge(const Process& process, const History& history, double least) {
  const std::vector<double> wall = WallSeconds(process);
  const Demands demands{least, ShortestProof(process.WorkSeconds())};
  Judgement best{
      JudgeWindow(history, demands, wall, WithoutTeardown(process, history, wall, process.work))};
  const auto consider = [&](const Trend& trend, std::optional<fact::RoseUntil::Reason> until) {
    if (trend.shape > best.shape) best = {trend, until};
  };

  const Effort& effort = process.effort;
  const double busy = effort.seconds[process.work.last] - effort.seconds[process.work.first];
  if (best.shape != Trend::kGrowing && busy < process.WorkSeconds()) {
    // With no steps, what looks like work before a long idle end may have been a load.
    const Demands of_effort{least, effort.counts_steps ? ShortestProof(busy) : demands.seconds};
    const Window window = WithoutTeardown(process, history, effort.seconds, effort.busy);
    consider(JudgeWindow(history, of_effort, effort.seconds, window),
             effort.busy.last < process.work.last ? std::optional(fact::RoseUntil::kJobIdled)
                                                  : std::nullopt);
  }

  if (best.shape != Trend::kGrowing && RisesToItsEnd(process, history)) {
    const Trend trend =
        JudgeWindow(history, demands, wall, {process.work.first, *history.last_allocation});
    if (trend.shape == Trend::kGrowing) consider(trend, fact::RoseUntil::kLineEnded);
  }

  for (const Failure& failure : process.trace.failures) {
    if (best.shape == Trend::kGrowing || failure.recoverable) continue;
    const size_t asked = process.clock.PointAt(failure.time - failure.waited);
    if (asked <= process.work.first || asked >= process.work.last) continue;
    const Trend trend = JudgeWindow(history, demands, wall, {process.work.first, asked});
    if (trend.shape == Trend::kGrowing) consider(trend, fact::RoseUntil::kMemoryRanOut);
  }
  return best;
}

}  // namespace tfmemtrace
