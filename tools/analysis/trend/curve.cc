#include "tools/analysis/trend/curve.h"

#include <algorithm>

namespace tfmemtrace {
namespace {

// A reading at the time of `at`, with the sampling error of `source`.
Reading Moved(const Reading& at, const Reading& source, double value) {
  return {at.point, at.seconds, at.work, value, Envelope(value), source.variance, source.turnover};
}

}  // namespace

Curve FloorOf(const Curve& curve, double width) {
  Curve floor;
  for (size_t i = 0; i + 1 < curve.size() && curve[i].work + width <= curve.back().work; ++i) {
    // The final one reaches to the end, or it could miss a fall there.
    const bool is_final = curve[i + 1].work + width > curve.back().work;
    const size_t last =
        is_final ? curve.size() - 1 : std::max(i + 1, IndexAt(curve, curve[i].work + width));
    size_t lowest = i + 1;
    for (size_t next = i + 2; next <= last; ++next) {
      if (curve[next].envelope.low < curve[lowest].envelope.low) lowest = next;
    }
    // The envelope lies between two readings, and the lower is nearer to it.
    const Reading& source = std::min(curve[lowest - 1], curve[lowest], [](auto& one, auto& other) {
      return one.value < other.value;
    });
    floor.push_back(Moved(curve[i], source, curve[lowest].envelope.low));
  }
  return floor;
}

Curve CeilingOf(const Curve& curve, double width) {
  Curve ceiling;
  for (size_t i = 1; i < curve.size(); ++i) {
    size_t highest = i;
    for (size_t earlier = std::max<size_t>(1, IndexAt(curve, curve[i].work - width)); earlier < i;
         ++earlier) {
      if (curve[earlier].envelope.high > curve[highest].envelope.high) highest = earlier;
    }
    // The reading after a peak may be in a trough, which has no sampling error.
    const Reading& source =
        std::ranges::max(curve[highest - 1], curve[highest], {}, &Reading::value);
    ceiling.push_back(Moved(curve[i], source, curve[highest].envelope.high));
  }
  return ceiling;
}

size_t IndexAt(const Curve& curve, double work) {
  return std::ranges::lower_bound(curve.begin(), curve.end() - 1, work, {}, &Reading::work) -
         curve.begin();
}

}  // namespace tfmemtrace
