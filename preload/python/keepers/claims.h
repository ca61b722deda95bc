// Which object each target belongs to, as far as the walk has come.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "preload/base/address.h"
#include "preload/python/keepers/walk.h"

namespace tfmemtrace::python::keepers {

// Until the paths are described, a target's `holder` is a node of the graph, counted from 1.
class Claims {
 public:
  explicit Claims(std::span<Target> targets) : targets_(targets) {
    for (const Target& target : targets) {
      filter_.set(FilterIndex(target.start));
      filter_.set(FilterIndex(target.start + kNearStart - 1));
    }
  }

  // The target that `address` points to, if a claim over so many native pointers would win it.
  Target* Find(uintptr_t address, uint32_t hops) const {
    if (!filter_[FilterIndex(address)]) return nullptr;
    const auto after = std::ranges::upper_bound(targets_, address, {}, &Target::start);
    if (after == targets_.begin()) return nullptr;
    Target& target = *(after - 1);
    if (address - target.start >= std::min(target.size, kNearStart)) return nullptr;
    return target.holder == 0 || hops < target.hops ? &target : nullptr;
  }

  // Fewer hops win. Among equals the first does, as the clearest roots are searched first.
  void Claim(uintptr_t address, uint32_t node, uint32_t hops) {
    Target* const target = Find(address, hops);
    if (target == nullptr) return;
    target->holder = node + 1;
    target->hops = hops;
  }

  // A few blocks always belong to native code, and stale words hide others. The rest of a walk
  // would not find them. Most of one site may be a second leak, though, unless they are left over.
  bool HasNearlyAll() const {
    std::array<int16_t, kMostTargets> open_less_found{};  // By site.
    size_t open = 0;
    size_t wanted = 0;
    for (const Target& target : targets_) {
      if (target.is_left_over) continue;
      ++wanted;
      open += target.holder == 0 ? 1 : 0;
      open_less_found[target.site] += target.holder == 0 ? 1 : -1;
    }
    return open <= wanted / 8 && std::ranges::max(open_less_found) < 3;
  }

 private:
  // An owner points to a block's start, or past a header or padding. A pointer further in is more
  // likely a cursor, a view or a stale word.
  static constexpr uint64_t kNearStart = 128;
  static constexpr int kFilterBits = 17;

  static size_t FilterIndex(uintptr_t address) {
    return FibonacciHash(address / kNearStart, kFilterBits);
  }

  std::span<Target> targets_;
  std::bitset<1 << kFilterBits> filter_;
};

}  // namespace tfmemtrace::python::keepers
