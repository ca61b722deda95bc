// Judges simulated owners many times over, as sampling and chance would show them.
#include "tools/analysis/trend/trend.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "tests/unit/catch.h"
#include "tools/common/units.h"

namespace tfmemtrace {
namespace {

constexpr int kTrials = 200;
constexpr double kInterval = 256 * kKiB;

// MiB at a time from 0 to 1.
using Shape = std::function<double(double)>;

struct Scenario {
  Shape kept = [](double) { return 0; };     // Blocks that stay: their samples accumulate.
  Shape passing = [](double) { return 0; };  // Blocks that are soon replaced.
  bool passing_at_random = false;            // `passing` is the top of an even spread.
  size_t points = 80;
  size_t lifetime = 1;  // Of passing blocks, in points.
};

Curve Simulate(const Scenario& scenario, std::mt19937& random) {
  const auto sample = [&](double mib) {
    return mib <= 0 ? 0
                    : std::poisson_distribution<int>(mib * kMiB / kInterval)(random) * kInterval;
  };
  Curve curve;
  std::vector<double> recent;
  double kept = 0;
  double before = 0;
  for (size_t point = 0; point < scenario.points; ++point) {
    const double time = 1.0 * point / (scenario.points - 1);
    const double now = scenario.kept(time);
    const double added = sample(now - before);
    kept = now >= before ? kept + added : std::round(kept * now / before / kInterval) * kInterval;
    before = now;
    const double share = scenario.passing_at_random ? std::uniform_real_distribution()(random) : 1;
    do {
      recent.push_back(sample(share * scenario.passing(time) / scenario.lifetime));
    } while (recent.size() < scenario.lifetime);
    const double passing = std::accumulate(recent.end() - scenario.lifetime, recent.end(), 0.0);
    const double bytes = kept + passing;
    const Envelope ends(curve.empty() ? bytes : curve.back().value, bytes);
    curve.push_back({point, time, time, bytes, ends, bytes * kInterval, passing * kInterval});
  }
  return curve;
}

Trend TrendOf(const Curve& curve) { return FindTrend(curve, {1.5 * kMiB, ShortestProof(1)}); }

double ShareJudged(Trend::Shape shape, const Scenario& scenario) {
  std::mt19937 random(1);
  int matches = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    matches += TrendOf(Simulate(scenario, random)).shape == shape ? 1 : 0;
  }
  return 1.0 * matches / kTrials;
}

Curve Exactly(const Shape& shape) {
  Curve curve;
  for (size_t point = 0; point <= 400; ++point) {
    const double time = point / 400.0;
    const double bytes = shape(time) * kMiB;
    curve.push_back(
        {point, time, time, bytes, {curve.empty() ? bytes : curve.back().value, bytes}});
  }
  return curve;
}

double Growing(const Scenario& scenario) { return ShareJudged(Trend::kGrowing, scenario); }

Shape Ramp(double mib, double from = 0, double to = 1) {
  return [=](double time) { return mib * std::clamp((time - from) / (to - from), 0.0, 1.0); };
}

Shape Flat(double mib) {
  return [=](double) { return mib; };
}

Shape Sawtooth(double mib, double teeth) {
  return [=](double time) { return mib * std::fmod(time * teeth, 1.0); };
}

TEST_CASE("a leak is growing") {
  CHECK(Growing({Ramp(100)}) == 1);
  CHECK(Growing({Ramp(10)}) >= 0.97);
  CHECK(Growing({Ramp(100, 0.5)}) == 1);
  CHECK(Growing({[](double time) { return 100 * time * time; }}) == 1);
  CHECK(Growing({[](double time) { return 500 + 50 * time; }}) == 1);
}

TEST_CASE("a leak is growing though part of it is freed at the very end") {
  for (const double freed : {0.05, 0.1, 0.14, 0.2, 0.25}) {
    CAPTURE(freed);
    const Curve curve = Exactly([=](double time) { return 100 * (time < 1 ? time : 1 - freed); });
    CHECK(TrendOf(curve).shape == Trend::kGrowing);
  }
}

TEST_CASE("a late spike does not revive a buffer that has filled") {
  const Curve curve = Exactly(
      [](double time) { return Ramp(100, 0, 0.5)(time) + (time > 0.9 && time < 0.99 ? 20 : 0); });
  CHECK(TrendOf(curve).shape != Trend::kGrowing);
}

TEST_CASE("a leak in a few large steps is growing") {
  for (const double steps : {5.0, 6.5, 8.0, 12.9}) {
    CAPTURE(steps);
    CHECK(Growing({[=](double time) { return 20 * std::floor(time * steps + 0.5); }}) == 1);
  }
}

TEST_CASE("a leak has its onset and its present rate") {
  const Trend late = TrendOf(Exactly(Ramp(100, 0.8)));
  CHECK(std::abs(late.onset / 400.0 - 0.8) <= 0.01);
  CHECK(std::abs(late.rate / kMiB - 500) <= 5);
  const Trend faster =
      TrendOf(Exactly([](double time) { return 20 * time + Ramp(50, 0.75)(time); }));
  CHECK(std::abs(faster.onset / 400.0 - 0.75) <= 0.15);
  CHECK(std::abs(faster.rate / kMiB - 220) <= 22);
}

TEST_CASE("a spike does not hide where a leak began") {
  const auto spike = [](double time) { return time > 0.6 && time < 0.61 ? 60 : 0; };
  for (const double onset : {0.0, 0.3}) {
    CAPTURE(onset);
    const Trend trend =
        TrendOf(Exactly([&](double time) { return Ramp(100, onset)(time) + spike(time); }));
    CHECK(trend.shape == Trend::kGrowing);
    CHECK(std::abs(trend.onset / 400.0 - onset) <= 0.03);
  }
}

TEST_CASE("a table that doubles is growing until it is overdue") {
  for (const double last : {0.51, 0.7, 0.99, 0.4}) {
    CAPTURE(last);
    const Trend trend = TrendOf(Exactly([=](double time) {
      return 100 * std::exp2(std::min(0.0, std::floor(std::log2(time / last))));
    }));
    CHECK((trend.shape == Trend::kGrowing) == (last > 0.5));
  }
}

TEST_CASE("a leak is growing beneath a working set") {
  CHECK(Growing({Ramp(30), Flat(3), true}) >= 0.98);
  CHECK(Growing({Ramp(16), Flat(2), true}) >= 0.95);
  CHECK(
      Growing({.kept = Ramp(100), .passing = Flat(50), .passing_at_random = true, .points = 400}) >=
      0.98);
  CHECK(Growing({Ramp(200), Sawtooth(100, 9.5)}) >= 0.98);
}

TEST_CASE("a leak that slows down is growing, unless its rate decays") {
  CHECK(Growing({[](double time) { return Ramp(70, 0, 0.7)(time) + Ramp(6, 0.7)(time); }}) >= 0.97);
  CHECK(TrendOf(Exactly([](double time) { return 100 * std::sqrt(time); })).shape ==
        Trend::kGrowing);
  const Trend cache = TrendOf(Exactly([](double time) { return -100 * std::expm1(-3 * time); }));
  CHECK(cache.shape == Trend::kLevelling);
  CHECK(std::abs(cache.limit / kMiB - 100) <= 2);
}

TEST_CASE("a buffer that has filled is not growing") {
  for (const double full : {0.05, 0.3, 0.6, 0.8}) {
    CAPTURE(full);
    CHECK(ShareJudged(Trend::kNone, {Ramp(100, 0, full)}) >= 0.95);
    CHECK(Growing({Ramp(100, 0, full)}) <= 0.01);
  }
  // All of its samples are replaced at each point, so its level wavers by 5%.
  for (const double full : {0.05, 0.3, 0.6})
    CHECK(Growing({.passing = Ramp(100, 0, full)}) <= 0.02);
  CHECK(Growing({[](double time) { return 100 * (1 - std::exp(-6 * time)); }}) <= 0.01);
}

TEST_CASE("a one-off load is not growth") {
  for (const double when : {0.1, 0.5, 0.8, 0.93}) {
    CAPTURE(when);
    CHECK(Growing({Ramp(200, when, when + 0.06)}) == 0);
  }
  CHECK(Growing({[](double time) { return 50.0 * (time > 0.5) + 50.0 * (time > 0.95); }}) == 0);
}

TEST_CASE("a sawtooth is not growth, wherever the run ends") {
  for (const double teeth : {1.95, 2.5, 2.99, 3.2, 7.9, 30.7}) {
    CAPTURE(teeth);
    CHECK(Growing({Sawtooth(100, teeth)}) <= (teeth < 30 ? 0 : 0.01));
    CHECK(ShareJudged(Trend::kUnproven, {Sawtooth(100, teeth)}) <= 0.02);
  }
}

TEST_CASE("teeth that were given back are no steps of the last one") {
  const std::array starts = {0.0, 0.13, 0.21, 0.31, 0.42, 0.53, 0.62, 0.72, 0.79};
  const Curve curve = Exactly([&](double time) {
    return 230 * (time - *std::prev(std::ranges::upper_bound(starts, time)));
  });
  CHECK(TrendOf(curve).shape == Trend::kNone);
}

TEST_CASE("noise is not growth") {
  for (const double mib : {2.0, 8.0, 50.0, 400.0}) {
    for (const size_t points : {20, 80, 400}) {
      CAPTURE(mib, points);
      CHECK(Growing({.passing = Flat(mib), .points = points}) <= 0.005);
      CHECK(Growing({.passing = Flat(mib), .points = points, .lifetime = points / 2}) <= 0.005);
      CHECK(Growing({.passing = Flat(mib), .passing_at_random = true, .points = points}) <= 0.005);
    }
  }
}

TEST_CASE("a peak has the sampling error of the reading beside it, not of the trough after it") {
  const Curve curve = {
      {.work = 0},
      {.work = 1, .value = 90, .envelope = {0, 90}, .variance = 25, .turnover = 25},
      {.work = 2, .value = 0, .envelope = {0, 100}}};
  const Reading peak = CeilingOf(curve, 2).back();
  CHECK(peak.value == 100);
  CHECK(peak.variance == 25);
  CHECK(peak.turnover == 25);
}

}  // namespace
}  // namespace tfmemtrace
