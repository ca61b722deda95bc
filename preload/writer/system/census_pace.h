// When the next count of malloc's free chunks starts. Times are milliseconds from the start.
#pragma once

#include <algorithm>
#include <cstdint>

#include "preload/writer/system/resident_high.h"

namespace tfmemtrace {

class CensusPace {
 public:
  // Once it is, it stays so until Rest. `resident` is the job's anonymous part of RSS.
  bool IsDue(uint64_t now, uint64_t resident) {
    if (now >= soonest_ && high_.IsPassedBy(resident)) due_ = 0;
    return now >= due_;
  }

  // The work takes a 2000th of the time, or up to a 100th in a short run or at a new high.
  void Rest(uint64_t now, uint64_t work_microseconds, uint64_t resident) {
    soonest_ = now + std::max(kShortestPause, work_microseconds / 10);
    due_ = std::max(soonest_, now + std::min(now / 4, 2 * work_microseconds));
    high_.Include(resident);
  }

 private:
  static constexpr uint64_t kShortestPause = 200;

  uint64_t soonest_ = 0;
  uint64_t due_ = 0;
  ResidentHigh high_;
};

}  // namespace tfmemtrace
