#include "preload/writer/interval_control.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tfmemtrace {
namespace {

// How many samples a job can afford: some for each second of its CPU time, and a few for each
// second of wall time, so that an idle job gets some too. Above an interval of `coarse` a small
// leak takes long to show, so the interval goes there only at `overspend` times the budget.
struct Budget {
  double per_cpu_second;
  double per_second;
  double finest;
  double coarse;
  double overspend;
};
constexpr Budget kWhileGrowing = {600, 200, 16 << 10, 512 << 10, 4};
constexpr Budget kWhileLevel = {50, 20, 16 << 10, 2 << 20, 8};
constexpr Budget kWhileUnjudged = {50, 20, 2 << 20, 2 << 20, 8};
constexpr double kCoarsest = 8 << 20;
constexpr uint64_t kAfterStart = 256 << 10;

constexpr uint64_t kLeastRise = 256 << 10;
constexpr uint64_t kRiseMilliseconds = 1500;
constexpr uint64_t kLongestRecordGap = 60'000;
// A short span often misses the bottom of a swing, and would show a floor that has risen.
constexpr uint64_t kSpansPerPhase = 16;
constexpr uint64_t kLongestSpan = 15'000;
constexpr uint64_t kWindowMilliseconds = 200;
constexpr uint64_t kBurstSamples = 500;
constexpr uint64_t kShortestJudgedMilliseconds = 1000;
constexpr uint64_t kAboveZero = uint64_t{1} << 60;

// Bounds the number of live samples, and with it our own memory.
constexpr double kLiveSamples = 50'000;

}  // namespace

void IntervalControl::Records::Offer(uint64_t now, uint64_t value, uint64_t lateness) {
  if (value < level + kLeastRise) return;
  const uint64_t gap = now - std::exchange(set_at, now);
  next_by = gap <= kLongestRecordGap + lateness ? now + 2 * gap : 0;
  level = value;
}

bool IntervalControl::Total::IsGrowing(uint64_t now, uint64_t span, uint64_t value) {
  high_ = std::max(high_, value);
  low_ = std::min(low_, value);
  fall_ = std::max(fall_, high_ - value);
  // A working set's swings are no rise.
  if (value >= base_ + kLeastRise + 2 * std::max(fall_, fall_before_)) {
    longest_pause_ = std::max(longest_pause_, now - std::exchange(rose_at_, now));
    base_ = value;
  }
  if (now - rise_start_ >= kRiseMilliseconds) {
    rise_start_ = now;
    base_ = value;
  }
  if (now - span_start_ >= span) {
    // A leak beside such swings raises their floor. So does a plain rise, which has been counted.
    if (now - rose_at_ < 3 * span) {
      floors_.level = std::max(floors_.level, low_);
      floors_.set_at = now;
    }
    floors_.level = std::min(floors_.level, high_);
    floors_.Offer(now, low_, span);
    span_start_ = now;
    high_ = low_ = value;
    fall_before_ = std::exchange(fall_, 0);
  }
  const uint64_t patience =
      std::clamp(2 * longest_pause_, 2 * kWindowMilliseconds, kRiseMilliseconds);
  return now - rose_at_ < patience || now < floors_.next_by;
}

void IntervalControl::Total::ForgetPauses(uint64_t now) {
  longest_pause_ = 0;
  rose_at_ = now;
}

bool IntervalControl::IsGrowing(uint64_t now, const Usage& usage) {
  peaks_.Offer(now, usage.resident);
  const uint64_t span =
      std::clamp(usage.phase_age / kSpansPerPhase, kRiseMilliseconds, kLongestSpan);
  const bool resident = resident_.IsGrowing(now, span, usage.resident);
  const bool heap = heap_.IsGrowing(now, span, heap_less_resident_);
  const bool pools = pools_.IsGrowing(now, span, usage.pools);
  const bool old = old_.IsGrowing(now, span, usage.old);
  return resident || heap || pools || old || now < peaks_.next_by;
}

uint64_t IntervalControl::Adapt(Clocks now, const Usage& usage) {
  // Most of the heap's total is read seldom, and would tell again of a rise that is long over. Its
  // news is a leak that fills the heap's holes.
  if (std::exchange(heap_reading_, usage.heap) != usage.heap) {
    heap_less_resident_ = kAboveZero + usage.heap - usage.resident;
  }
  if (std::exchange(was_starting_, usage.is_starting) && !usage.is_starting) {
    for (Total* total : {&resident_, &heap_, &pools_, &old_}) total->ForgetPauses(now.wall);
    peaks_.set_at = now.wall;
    return StartWindow(now, kAfterStart);
  }
  if (now.wall - start_.wall < kWindowMilliseconds && samples_ < kBurstSamples) return interval_;
  const bool growing = IsGrowing(now.wall, usage);
  const bool unjudged = usage.is_starting || usage.is_ending;
  if (unjudged) unjudged_at_ = now.wall;
  is_level_ = !growing && now.wall - unjudged_at_ >= kShortestJudgedMilliseconds;
  const Budget& budget = unjudged ? kWhileUnjudged : (growing ? kWhileGrowing : kWhileLevel);
  const double allowed = (static_cast<double>(now.cpu - start_.cpu) * budget.per_cpu_second +
                          static_cast<double>(now.wall - start_.wall + 1) * budget.per_second) /
                         1000;
  const auto interval = static_cast<double>(interval_);
  // The number of samples is about inversely proportional to the interval, so scale the interval by
  // spent over allowed. It at most halves, as a fine interval makes a burst after a lull costly.
  double wanted = interval * std::max(static_cast<double>(samples_) / allowed, 0.5);
  if (wanted > budget.coarse) {
    wanted = std::max({budget.coarse, interval / 2, wanted / budget.overspend});
  }
  wanted = std::max(wanted, static_cast<double>(usage.live) / kLiveSamples);
  const double power = std::log2(std::clamp(wanted, budget.finest, kCoarsest));
  return StartWindow(now, uint64_t{1} << std::lround(power));
}

uint64_t IntervalControl::StartWindow(Clocks now, uint64_t interval) {
  interval_ = interval;
  samples_ = 0;
  start_ = now;
  return interval_;
}

}  // namespace tfmemtrace
