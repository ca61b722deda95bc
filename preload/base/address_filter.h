// Tells free, mostly in one load, that an address is not recorded. It is a counting Bloom filter:
// it has false positives, but no false negatives.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace tfmemtrace {

// Relaxed accesses do: whatever passes a block to the thread that frees it also orders Add before
// that thread's MayContain. All zeros is the empty filter.
class alignas(4096) AddressFilter {
 public:
  bool MayContain(const void* block) const {
    const auto address = reinterpret_cast<uintptr_t>(block);
    if (!small_.MayContain(address)) [[likely]] {
      return false;
    }
    return large_.MayContain(address);
  }
  void Add(uintptr_t address) { Change(address, 1); }
  void Remove(uintptr_t address) { Change(address, -1); }

 private:
  template <size_t kSize, size_t kBytesPerCount>
  class Counts {
   public:
    bool MayContain(uintptr_t address) const {
      return At(address).load(std::memory_order_relaxed) != 0;
    }

    void Change(uintptr_t address, int change) {
      const std::atomic_ref count = At(address);
      uint8_t old = count.load(std::memory_order_relaxed);
      while (old != kSaturated &&
             !count.compare_exchange_weak(old, old + change, std::memory_order_relaxed)) {
      }
    }

   private:
    static constexpr uint8_t kSaturated = 255;  // The true count is lost, so it never falls again.

    // Not hashed, so that blocks that are near each other share a cache line.
    std::atomic_ref<uint8_t> At(uintptr_t address) const {
      return std::atomic_ref(counts_[address / kBytesPerCount % kSize]);
    }

    // Plain bytes: clang gives up on constructing this many atomics at compile time.
    mutable std::array<uint8_t, kSize> counts_{};
  };

  void Change(uintptr_t address, int change) {
    small_.Change(address, change);
    large_.Change(address, change);
  }

  // A job that does not leak has some hundred recorded blocks. The small table answers for those,
  // and stays in the processor's caches, where the large one would not. That one is fine enough to
  // keep a recorded block's busy neighbours off the slow path.
  Counts<size_t{1} << 14, 1024> small_;
  Counts<size_t{1} << 20, 16> large_;
};

[[gnu::visibility("hidden")]] inline constinit AddressFilter g_address_filter;

}  // namespace tfmemtrace
