// Holds a recurring piece of work to a share of a core, by the pause after each turn.
#pragma once

#include <algorithm>
#include <cstdint>

#include "preload/base/system_calls.h"

namespace tfmemtrace {

class DutyCycle {
 public:
  // The pauses are in milliseconds.
  DutyCycle(uint64_t pause_per_work, uint64_t shortest, uint64_t longest = UINT32_MAX)
      : pause_per_work_(pause_per_work), shortest_(shortest), longest_(longest), pause_(shortest) {}

  void BeginTurn() { began_ = ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID); }

  // Returns the pause, which at most doubles. A turn can be slow by chance, as when the host holds
  // up a virtual machine, and a sudden gap in the readings of a leak would pass for its end.
  uint64_t EndTurn() {
    const uint64_t work = ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID) - began_;
    pause_ = std::clamp(work * pause_per_work_ / 1000, shortest_, std::min(2 * pause_, longest_));
    return pause_;
  }

 private:
  uint64_t pause_per_work_;
  uint64_t shortest_;
  uint64_t longest_;
  uint64_t pause_;
  uint64_t began_ = 0;
};

}  // namespace tfmemtrace
