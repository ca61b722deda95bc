// Adapts the sampling interval: as fine as a budget of samples allows.
#pragma once

#include <cstdint>

namespace tfmemtrace {

class IntervalControl {
 public:
  static constexpr uint64_t kFirst = 128 << 10;

  // Both in milliseconds, since any fixed time.
  struct Clocks {
    uint64_t wall;
    uint64_t cpu;
  };

  explicit IntervalControl(Clocks start) : start_(start) {}

  void CountSample() { ++samples_; }

  // The interval to use from now on.
  uint64_t Adapt(Clocks now, uint64_t live_bytes);

 private:
  uint64_t interval_ = kFirst;
  uint64_t samples_ = 0;
  Clocks start_;
};

}  // namespace tfmemtrace
