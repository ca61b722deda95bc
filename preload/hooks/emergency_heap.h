// Memory set aside for the library's own work on the job's threads, for when malloc refuses it.
// That work cannot be abandoned halfway, and a job can outlive a refusal. The pages are untouched
// until they are needed.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tfmemtrace {

class EmergencyHeap {
 public:
  // Null if no block of that size is left. Lock-free.
  void* Allocate(size_t size) {
    for (size_t tier = 0; tier < kTiers; ++tier) {
      if (size > BlockSize(tier)) continue;
      for (size_t offset = 0; offset < kTierBytes; offset += BlockSize(tier)) {
        const size_t start = tier * kTierBytes + offset;
        // Pairs with the release in Free.
        if (!taken_[start / kSmallest].exchange(true, std::memory_order_acquire)) {
          return &bytes_[start];
        }
      }
    }
    return nullptr;
  }

  // False if the block is not from here.
  bool Free(void* block) {
    const size_t start = reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(&bytes_);
    if (start >= bytes_.size()) return false;
    taken_[start / kSmallest].store(false, std::memory_order_release);
    return true;
  }

 private:
  static constexpr size_t kTiers = 4;
  static constexpr size_t kTierBytes = 1 << 20;
  static constexpr size_t kSmallest = 128;
  static constexpr size_t BlockSize(size_t tier) { return kSmallest << (4 * tier); }

  alignas(kSmallest) std::array<std::byte, kTiers * kTierBytes> bytes_{};
  std::array<std::atomic<bool>, kTiers * kTierBytes / kSmallest> taken_{};
};

}  // namespace tfmemtrace
