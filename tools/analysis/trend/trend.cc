#include "tools/analysis/trend/trend.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "tools/analysis/trend/levelling.h"
#include "tools/analysis/trend/rise.h"

namespace tfmemtrace {
namespace {

using namespace trend;

// One way to look at a curve: its floor, its ceiling or its old bytes.
struct Outline {
  Curve curve;
  double range = 0;  // Of the bytes that it outlines.
  double blur = 0;   // The work over which it hides swings.
  double delay = 0;  // The work by which it lags behind the curve.
  bool is_ceiling = false;
};

double RangeOf(const Curve& curve) {
  Envelope all(curve.front().value);
  for (const Reading& reading : std::span(curve).subspan(1)) all.Include(reading.envelope);
  return all.high - all.low;
}

Curve WithoutTurnover(std::span<const Reading> readings) {
  Curve curve(readings.begin(), readings.end());
  for (Reading& reading : curve) reading.turnover = 0;
  return curve;
}

// Windows end where the curve ends. They start ever later, at first by little to get past a load.
std::vector<size_t> WindowStarts(const Curve& curve, double from) {
  std::vector<size_t> starts;
  const double span = curve.back().work - from;
  const auto add = [&](double share) {
    const size_t start = IndexAt(curve, curve.back().work - share * span);
    if (start + 1 < curve.size() && (starts.empty() || start > starts.back())) {
      starts.push_back(start);
    }
  };
  add(1);
  for (int halvings = 6; halvings > 2; --halvings) add(1 - std::exp2(-halvings));
  for (int step = 1; step < 32; ++step) add(std::pow(0.75, step));
  return starts;
}

// A run can end at the top of a sawtooth. If the curve has given back something like this rise
// before, returns the height of a tooth twice as tall. A spike is too brief to be like it.
std::optional<double> EarlierTooth(const Curve& curve, const Rise& rise) {
  const double length = rise.End().work - rise.Onset().work;
  if (2 * length > curve.back().work - curve.front().work) return std::nullopt;
  double high = curve.front().value;
  double fall = 0;
  for (const Reading& reading : FloorOf(curve, length / kOverGiveback)) {
    if (reading.work > rise.Onset().work) break;
    high = std::max(high, reading.value);
    fall = std::max(fall, high - reading.value);
  }
  if (fall < kMargin * rise.height()) return std::nullopt;
  for (const Reading& reading : curve) {
    if (reading.work > rise.Onset().work) break;
    high = std::max(high, reading.value);
    fall = std::max(fall, high - reading.value);
  }
  return high + fall;
}

class Search {
 public:
  Search(const Curve& curve, const Demands& demands)
      : curve_(curve), demands_(demands), from_(curve.front().work) {
    best_.seen = curve.back().point;
  }

  double Span() const { return curve_.back().work - curve_.front().work; }
  const Trend& best() const { return best_; }

  // Pass the sharper outlines first: what they see to have stopped, a blurred one sees too late.
  void Look(const Outline& outline) {
    const double from = from_ > curve_.front().work ? from_ + outline.delay : from_;
    if (best_.shape == Trend::kGrowing || outline.curve.empty()) return;
    for (const size_t start : WindowStarts(outline.curve, from)) {
      const Rise rise(std::span(outline.curve).subspan(start));
      if (!rise.IsClear(demands_.least) || IsExpected(rise, outline)) continue;
      Judge(rise, outline);
      if (!outline.is_ceiling || !FallsBack(rise)) continue;
      // Teeth are few, and a margin for error runs their steps together. It has shown the rise to
      // be real, and each tooth is sampled anew, so the steps may be read as they were measured.
      const Curve measured = WithoutTurnover(rise.window());
      Judge(Rise(measured), outline);
    }
  }

  // One spike hides all that came before it from a sharp outline. A rise that has been proven began
  // earlier if a blurred floor rises at the same rate from there.
  void Backdate(const Outline& floor) {
    const double onset = WorkAt(best_.onset);
    if (onset <= from_ + floor.blur) return;
    for (const size_t start : WindowStarts(floor.curve, from_)) {
      const Rise rise(std::span(floor.curve).subspan(start));
      if (rise.IsClear(demands_.least) && rise.Onset().work + floor.blur < onset &&
          KeepsOn(rise, floor, kChance) &&
          std::abs(rise.height() / (rise.Top().seconds - rise.Onset().seconds) - best_.rate) <=
              kMargin * best_.rate) {
        best_.onset = rise.Onset().point;
        return;
      }
    }
  }

  // Old bytes leave out a block that is replaced by ever larger ones. The floor has that too, so it
  // gives the size and the rate if it has risen clearly faster for the same time.
  void AddYoungGrowth(const Outline& floor) {
    const size_t start = IndexAt(floor.curve, WorkAt(best_.rate_from));
    if (start + 1 >= floor.curve.size()) return;
    const Rise rise(std::span(floor.curve).subspan(start));
    if (rise.IsClear(demands_.least) && Differs(rise, floor) &&
        rise.Rate() > (1 + kMargin) * best_.rate) {
      best_.rate = rise.Rate();
      best_.lasting = Lasting(rise, floor);
    }
  }

 private:
  // Whether it is only the tail of a decay that a wider window has shown.
  bool IsExpected(const Rise& rise, const Outline& outline) const {
    if (!decay_ || rise.Onset().work + outline.blur < decay_->from) return false;
    const double start = std::max(decay_->from, rise.window().front().work - outline.delay);
    const double sample = rise.End().variance / std::max(rise.End().value, 1.0);
    const double expected = decay_->RemainingAfter(start);
    return rise.height() <= 2 * expected + kSigmas * std::sqrt(expected * sample);
  }

  void Judge(const Rise& rise, const Outline& outline) {
    if (best_.shape == Trend::kGrowing) return Refine(rise, outline);
    const double onset = rise.Onset().work - outline.delay;
    // A blur hides the earlier teeth, and leaves the tip of the last.
    if (outline.blur > 0 && onset + outline.blur >= last_tooth_) return;
    const std::optional<double> tooth = EarlierTooth(outline.curve, rise);
    if (tooth && outline.blur == 0) last_tooth_ = std::min(last_tooth_, onset);
    if (tooth && rise.Top().value < *tooth) return;
    const bool lasts = rise.Top().seconds - rise.Onset().seconds >= demands_.seconds;
    const bool is_plain = !tooth && !outline.is_ceiling;
    if (rise.HasStopped() && lasts && is_plain) {
      from_ = std::max(from_, rise.Top().work - outline.delay);
    }
    if (const std::optional<Decay> decay = is_plain ? FitDecay(rise) : std::nullopt) {
      decay_ = decay;
      decay_->from -= outline.delay;
      if (!rise.HasStopped()) Offer(Trend::kLevelling, rise, outline);
    } else if (rise.HasStopped()) {
      return;
    } else if (lasts && !tooth && KeepsOn(rise, outline, kChance)) {
      Offer(Trend::kGrowing, rise, outline);
    } else if (outline.blur == 0 ? rise.Steps() > 1 : KeepsOn(rise, outline, kChanceOfSuspect)) {
      Offer(Trend::kUnproven, rise, outline);
    }
  }

  bool KeepsOn(const Rise& rise, const Outline& outline, double chance) const {
    if (rise.LongestPauseShare() > kLongestPause || rise.Steps() < 3 ||
        rise.Top().work - rise.Onset().work < 2 * outline.blur) {
      return false;
    }
    // Any series that varies sets a record now and then. Each step between the first and the last
    // is within d of their line with a chance of about 2d.
    const bool may_be_records = outline.is_ceiling || 2 * rise.AboveFirstStep() < outline.range;
    const double by_chance = std::pow(chance, 1.0 / (rise.Steps() - 2)) / 2;
    return rise.Crookedness() <= (may_be_records ? std::min(by_chance, kMargin) : kMargin);
  }

  void Offer(Trend::Shape shape, const Rise& rise, const Outline& outline) {
    const double end = curve_.back().work;
    const double recent = rise.height() - rise.HeightAt(end - Span() / 2);
    if (shape < best_.shape || (shape == best_.shape && recent <= best_.recent)) return;
    const size_t onset = PointOf(rise.Onset(), outline);
    best_ = {shape, onset, onset, PointOf(rise.Top(), outline), best_.seen, rise.Rate(), recent};
    if (outline.is_ceiling) {
      // An envelope reaches back to the reading before its own.
      const size_t first = std::max<size_t>(IndexAt(curve_, end - outline.blur), 1) - 1;
      const auto latest = std::span(curve_).subspan(first);
      const Reading& peak = *std::ranges::max_element(latest, {}, &Reading::value);
      best_.peak = peak.point;
      best_.lasting = peak.value;
      best_.falls_back = FallsBack(rise);
    } else {
      best_.lasting = Lasting(rise, outline);
    }
    if (decay_) best_.limit = curve_.back().value + decay_->RemainingAfter(end);
    standstill_ = rise.LongestStandstill();
  }

  bool FallsBack(const Rise& rise) const {
    return LowestIn(rise, 2) - LowestIn(rise, 0) < kMargin * rise.height();
  }

  // Of the curve, in one quarter of the rise's time.
  double LowestIn(const Rise& rise, int quarter) const {
    const double length = (rise.Top().work - rise.Onset().work) / 4;
    const size_t first = IndexAt(curve_, rise.Onset().work + quarter * length);
    const size_t last = IndexAt(curve_, curve_[first].work + length);
    const auto low = [](const Reading& reading) { return reading.envelope.low; };
    return low(std::ranges::min(std::span(curve_).subspan(first, last + 1 - first), {}, low));
  }

  double Lasting(const Rise& rise, const Outline& outline) const {
    const Reading& end = curve_.back();
    const double lag = end.seconds - rise.End().seconds + outline.delay;
    return std::min(end.value, rise.End().value + rise.Rate() * lag);
  }

  // Whether it is growth too, at a rate that differs from the best by more than its own error.
  bool Differs(const Rise& rise, const Outline& outline) const {
    return !rise.HasStopped() && KeepsOn(rise, outline, kChance) &&
           std::abs(rise.Rate() - best_.rate) > kSigmas * rise.RateError() &&
           rise.Top().seconds - rise.Onset().seconds >= demands_.seconds;
  }

  // Lepski's method: a narrower window gives the rate if it differs.
  void Refine(const Rise& rise, const Outline& outline) {
    const double length = rise.Top().work - rise.Onset().work;
    if (length < kOverGiveback * standstill_ || !Differs(rise, outline)) return;
    best_.rate_from = PointOf(rise.Onset(), outline);
    if (rise.Rate() > 2 * best_.rate) best_.onset = best_.rate_from;  // Little came before it.
    best_.rate = rise.Rate();
    standstill_ = rise.LongestStandstill();
  }

  double WorkAt(size_t point) const {
    return std::ranges::lower_bound(curve_, point, {}, &Reading::point)->work;
  }

  size_t PointOf(const Reading& reading, const Outline& outline) const {
    return outline.delay == 0 ? reading.point
                              : curve_[IndexAt(curve_, reading.work - outline.delay)].point;
  }

  const Curve& curve_;
  const Demands& demands_;
  double from_;  // The curve was seen to stop rising here.
  double last_tooth_ = std::numeric_limits<double>::infinity();  // Where it began.
  std::optional<Decay> decay_;
  double standstill_ = 0;  // The longest in the window that gave the rate.
  Trend best_;
};

}  // namespace

double ShortestProof(double seconds) { return std::min(kShortestShare * seconds, kLongEnough); }

Trend FindTrend(const Curve& curve, const Demands& demands, std::span<const OldBytes> old) {
  Search search(curve, demands);
  const auto [lowest, highest] = std::ranges::minmax(curve, {}, &Reading::value);
  if (highest.value - lowest.value < demands.least) return search.best();
  const double range = RangeOf(curve);
  search.Look({FloorOf(curve, 0), range});
  for (const OldBytes& bytes : old) {
    const Reading& middle =
        bytes.curve[IndexAt(bytes.curve, curve.back().work - search.Span() / 2)];
    const bool stay = bytes.freed < kMostOldFreed * (bytes.curve.back().value - middle.value);
    if (stay) search.Look({bytes.curve, RangeOf(bytes.curve), bytes.age, bytes.age});
  }
  std::vector<Outline> floors;
  for (int halvings = 5; halvings >= 2; --halvings) {
    const double width = search.Span() * std::exp2(-halvings);
    search.Look(floors.emplace_back(Outline{FloorOf(curve, width), range, width}));
  }
  for (const Outline& floor : floors) {
    if (search.best().shape == Trend::kGrowing || !demands.peaks) break;
    search.Look({CeilingOf(curve, floor.blur), range, floor.blur, 0, true});
  }
  if (search.best().shape != Trend::kGrowing) return search.best();
  for (const Outline& floor : floors) {
    search.AddYoungGrowth(floor);
    search.Backdate(floor);
  }
  return search.best();
}

}  // namespace tfmemtrace
