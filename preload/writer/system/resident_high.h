// What is measured seldom is measured again when RSS climbs. Beside an old figure, the new pages
// would pass for memory that no hook saw.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tfmemtrace {

// The most anonymous memory that was resident at a measurement.
class ResidentHigh {
 public:
  // By half of the least that a report calls growth of RSS.
  bool IsPassedBy(uint64_t resident) const {
    return resident >= high_ + std::max(kLeastStep, high_ / 40);
  }

  void Include(uint64_t resident) { high_ = std::max(high_, resident); }

 private:
  static constexpr uint64_t kLeastStep = 16 << 20;

  uint64_t high_ = 0;
};

}  // namespace tfmemtrace
