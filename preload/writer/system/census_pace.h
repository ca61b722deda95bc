// When the next count of malloc's free chunks starts. Times are milliseconds from the start.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tfmemtrace {

class CensusPace {
 public:
  // Once it is, it stays so until Rest. `resident` is the anonymous part of RSS.
  bool IsDue(uint64_t now, uint64_t resident) {
    // Beside an old count, pages that malloc keeps would pass for memory that no hook saw. The step
    // is half of the least that a report calls growth of RSS.
    if (now >= soonest_ && resident >= high_ + std::max(kLeastStep, high_ / 40)) due_ = 0;
    return now >= due_;
  }

  // The work takes a 2000th of the time, or up to a 100th in a short run or at a new high.
  void Rest(uint64_t now, uint64_t work_microseconds, uint64_t resident) {
    soonest_ = now + std::max(kShortestPause, work_microseconds / 10);
    due_ = std::max(soonest_, now + std::min(now / 4, 2 * work_microseconds));
    high_ = std::max(high_, resident);
  }

 private:
  static constexpr uint64_t kShortestPause = 200;
  static constexpr uint64_t kLeastStep = 16 << 20;

  uint64_t soonest_ = 0;
  uint64_t due_ = 0;
  uint64_t high_ = 0;  // The most that was resident at a count.
};

}  // namespace tfmemtrace
