// The new highs that a curve sets from some reading to its end, and what can be measured of them.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "tools/analysis/trend/constants.h"
#include "tools/analysis/trend/curve.h"

namespace tfmemtrace {

// Indices count from the start of the window, which has at least two readings.
class Rise {
 public:
  explicit Rise(std::span<const Reading> window);

  // By how much the curve has surely risen: by the end, or by some reading.
  double height() const { return highs_.back(); }
  double HeightAt(double work) const;

  // Whether that is more than `least`, than sampling error, and than the curve's falls explain.
  // The methods below need a rise that is.
  bool IsClear(double least) const;

  const Reading& Onset() const;  // The last reading at its foot: what came before was given back.
  const Reading& Top() const { return window_[parts_.back()]; }
  const Reading& End() const { return window_.back(); }

  bool HasStopped() const;
  double LongestPauseShare() const;

  // The rise as a stairway. A ramp has as many steps as parts.
  int Steps() const { return static_cast<int>(tops_.size()); }
  double AboveFirstStep() const { return highs_[tops_.back()] - highs_[tops_.front()]; }
  // How far the top of a step is from the line through the first and the last, as a share.
  double Crookedness() const;

  // From the start of its first long pause to its top, so that there is a pause for each step.
  double Rate() const;
  double RateError() const;
  double LongestStandstill() const;  // In work.

  std::span<const Reading> window() const { return window_; }

 private:
  double WorkAt(int part) const { return window_[parts_[part]].work; }
  double LowerBound(const Reading& reading) const;  // Above the first reading.
  double LongestWait(int parts) const;
  void FindTops();

  std::span<const Reading> window_;
  std::vector<double> highs_;  // The running maximum of a lower bound, above the first reading.
  double giveback_ = 0;
  std::array<size_t, trend::kParts> parts_{};  // Where `highs_` is halfway through each part.
  std::vector<size_t> tops_;
};

}  // namespace tfmemtrace
