// The one test for growth: does a trailing window of a curve keep setting new highs?
// docs/reading-a-report.md explains it.
#pragma once

#include <optional>
#include <span>

#include "tools/analysis/trend/curve.h"

namespace tfmemtrace {

struct Trend {
  // Each says more than those before it.
  enum Shape {
    kNone,
    kLevelling,  // It rises ever more slowly, towards `limit`.
    kUnproven,   // It may still be rising, but has done so too briefly or in too few steps.
    kGrowing,
  };

  Shape shape = kNone;
  // Points of the trace.
  size_t onset = 0;
  size_t rate_from = 0;
  size_t top = 0;
  size_t seen = 0;  // The last that was judged.

  double rate = 0;     // For each second, at present.
  double recent = 0;   // What it gained in the later half of the curve.
  double lasting = 0;  // Its value at the end, without what comes and goes.
  double limit = 0;

  // If it is the peaks that rise, the point of the latest. The curve may end in a trough.
  std::optional<size_t> peak;
  bool falls_back = false;  // Between those peaks, to about where it was when the rise began.
};

// The part of a curve's bytes that has reached some age.
struct OldBytes {
  double age = 0;    // In seconds.
  Curve curve;       // At the same points as the whole.
  double freed = 0;  // Of them, in the later half of the work.
};

struct Demands {
  double least = 0;    // A smaller rise is ignored.
  double seconds = 0;  // A shorter one is not proven.
  bool peaks = true;   // Whether peaks that rise are growth too, or only noise.
};

// The least that a rise has to last, in work of that many seconds.
double ShortestProof(double seconds);

// `old` is from the youngest to the oldest.
Trend FindTrend(const Curve& curve, const Demands& demands, std::span<const OldBytes> old = {});

}  // namespace tfmemtrace
