// Decides when the writer asks the kernel about something again, so that asking stays cheap.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "preload/base/system_calls.h"

namespace tfmemtrace {

// What has just changed is looked at on every tick, and what has long been still is left alone for
// an eighth of that time.
class Backoff {
 public:
  bool is_new() const { return due_ == 0; }
  uint64_t due() const { return due_; }

  void Hurry() { due_ = std::min<uint64_t>(due_, 1); }
  // One look ahead of its time, after which a still item rests as long as before.
  void BringForward(uint64_t now) { due_ = std::min(due_, now); }

  void Looked(uint64_t now, bool changed) {
    constexpr uint64_t kLongestMilliseconds = 10'000;
    if (changed || due_ <= 1) changed_ = now;
    due_ = now + std::clamp<uint64_t>((now - changed_) / 8, 2, kLongestMilliseconds);
  }

 private:
  uint64_t due_ = 0;
  uint64_t changed_ = 0;
};

// Holds one kind of look to a hundredth of a core.
class Pacer {
 public:
  enum class FirstLook {
    kWaits,
    kAtOnce,  // For a look that costs far less than the job spent on making the thing.
  };

  explicit Pacer(FirstLook first) : first_(first) {}

  // Calls `look` for the values of the map `items` that are due, the longest overdue first. It
  // returns whether the item has changed, and must not erase any.
  template <typename Items, typename Item, typename Look>
  void Run(uint64_t now, Items& items, Backoff Item::*backoff, Look look) {
    std::vector<Item*> due;
    for (auto& [key, item] : items) {
      if ((item.*backoff).due() <= now) due.push_back(&item);
    }
    std::ranges::sort(due, {}, [&](Item* item) { return (item->*backoff).due(); });
    for (Item* item : due) {
      if (!Try(now, item->*backoff, [&] { return look(*item); })) return;
    }
  }

  // One such look. False if it has to wait.
  template <typename Look>
  bool Try(uint64_t now, Backoff& backoff, Look look) {
    credit_ = std::min<int64_t>(credit_ + (now - last_) * kMicrosecondsPerMillisecond, kBurst);
    last_ = now;
    const bool is_free = first_ == FirstLook::kAtOnce && backoff.is_new();
    if (!is_free && credit_ <= 0) return false;
    const uint64_t start = is_free ? 0 : ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID);
    backoff.Looked(now, look());
    if (!is_free) credit_ -= ClockMicroseconds(CLOCK_THREAD_CPUTIME_ID) - start;
    return true;
  }

 private:
  static constexpr int64_t kMicrosecondsPerMillisecond = 10;
  static constexpr int64_t kBurst = 10'000;

  FirstLook first_;
  int64_t credit_ = kBurst;  // In microseconds of CPU time.
  uint64_t last_ = 0;
};

}  // namespace tfmemtrace
