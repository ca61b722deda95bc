#include "tools/analysis/trend/rise.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tfmemtrace {
namespace {

using trend::kParts;
using trend::kSigmas;

constexpr double kTinyPause = 1.0 / 8;  // Of the longest.

double Deviation(double variance) { return std::sqrt(std::max(variance, 0.0)); }

}  // namespace

Rise::Rise(std::span<const Reading> window) : window_(window) {
  const Reading& first = window.front();
  const double kept = std::max(0.0, LowerBound(window.back()));  // A spike is no high.
  double high = 0;
  double highest = first.value;
  highs_.reserve(window.size());
  for (const Reading& reading : window) {
    high = std::max(high, LowerBound(reading));
    highs_.push_back(std::min(high, kept));
    highest = std::max(highest, reading.value);
    giveback_ = std::max(giveback_, highest - reading.value);
  }
  for (int part = 0; part < kParts; ++part) {
    parts_[part] =
        std::ranges::lower_bound(highs_, height() * (part + 0.5) / kParts) - highs_.begin();
  }
  FindTops();
}

// A full buffer wavers as its samples are replaced. Without the bound, that would set highs.
double Rise::LowerBound(const Reading& reading) const {
  const Reading& first = window_.front();
  return reading.value - first.value - kSigmas * Deviation(2 * (reading.turnover - first.turnover));
}

// A step ends where a pause follows that is not tiny beside the longest.
void Rise::FindTops() {
  const double least_pause = kTinyPause * LongestWait(1);
  for (int part = 0; part + 1 < kParts; ++part) {
    const bool pauses =
        parts_[part + 1] > parts_[part] && WorkAt(part + 1) - WorkAt(part) >= least_pause;
    if (pauses) tops_.push_back(parts_[part]);
  }
  tops_.push_back(parts_.back());
}

double Rise::HeightAt(double work) const {
  const auto after = std::ranges::upper_bound(window_, work, {}, &Reading::work);
  return after == window_.begin() ? 0 : highs_[after - window_.begin() - 1];
}

bool Rise::IsClear(double least) const {
  const Reading& first = window_.front();
  return height() >= std::max({least, trend::kOverGiveback * giveback_,
                               kSigmas * Deviation(2 * first.turnover)}) &&
         End().value - first.value >= kSigmas * Deviation(End().variance - first.variance);
}

const Reading& Rise::Onset() const {
  size_t index = parts_.back();
  const double foot = window_.front().value + height() / (4 * kParts);
  while (index > 0 && window_[index].value > foot) --index;
  return window_[index];
}

double Rise::LongestWait(int parts) const {
  double longest = 0;
  for (int part = 0; part + parts < kParts; ++part) {
    longest = std::max(longest, WorkAt(part + parts) - WorkAt(part));
  }
  return longest;
}

// The wait for two parts counts too, so that one small step does not end a long wait.
bool Rise::HasStopped() const {
  const double patience = trend::kPatience * LongestWait(1);
  const double patience_for_two = trend::kPatience * LongestWait(2);
  double last = WorkAt(kParts - 1);
  double before_last = WorkAt(kParts - 2);
  // A curve that has just fallen may have gone on rising until then, above where it ends.
  int part = kParts;
  for (const Reading& reading : window_.subspan(parts_.back())) {
    if (reading.work - last > patience || reading.work - before_last > patience_for_two)
      return true;
    if (LowerBound(reading) >= height() * (part + 0.5) / kParts) {
      before_last = std::exchange(last, reading.work);
      part = std::max(part + 1,
                      static_cast<int>(std::lround(kParts * LowerBound(reading) / height())));
    }
  }
  return false;
}

double Rise::LongestPauseShare() const {
  const double span = WorkAt(kParts - 1) - WorkAt(0);
  return span > 0 ? LongestWait(1) / span : 1;
}

double Rise::Crookedness() const {
  const Reading& first = window_[tops_.front()];
  const double gained = Top().value - first.value;
  if (Top().work <= first.work || gained <= 0) return 1;
  double furthest = 0;
  for (const size_t top : tops_) {
    const double on_line = gained * (window_[top].work - first.work) / (Top().work - first.work);
    furthest = std::max(furthest, std::abs(window_[top].value - first.value - on_line));
  }
  // A step is timed no better than readings are spaced.
  return furthest / gained + 1.0 / static_cast<double>(tops_.back() - tops_.front());
}

double Rise::Rate() const {
  const double middle = (WorkAt(0) + Top().work) / 2;
  int part = 0;
  while (WorkAt(part) < middle && WorkAt(part + 1) - WorkAt(part) < LongestWait(1) / 2) ++part;
  const size_t top = WorkAt(part) < middle ? parts_[part] : tops_.front();
  const Reading& first = Steps() > 1 ? window_[top] : Onset();
  return (Top().value - first.value) / std::max(Top().seconds - first.seconds, 1e-3);
}

double Rise::RateError() const {
  const Reading& first = window_.front();
  const double error = Crookedness() * height() + giveback_ +
                       Deviation(Top().variance - first.variance + 2 * first.turnover);
  return error / std::max(Top().seconds - window_[tops_.front()].seconds, 1e-3);
}

double Rise::LongestStandstill() const {
  double longest = 0;
  for (size_t index = parts_.front(), since = index; index <= parts_.back(); ++index) {
    longest = std::max(longest, window_[index].work - window_[since].work);
    if (highs_[index] > highs_[since]) since = index;
  }
  return longest;
}

}  // namespace tfmemtrace
