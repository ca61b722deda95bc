// The sizes of a pool's live blocks, by address. It takes no lock, so a fork cannot strand one.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

namespace tfmemtrace::tensorflow {

struct Extent {
  uintptr_t start;
  uint64_t size;
};

// An address lives in one bucket of some level, and each level is larger than the last. Lookups
// scan whole buckets, so removal needs no tombstone. Whatever passes a block from the thread that
// adds it to the thread that takes it also orders the two calls.
class SizeTable {
 public:
  // `start` must be neither 0 nor in the table. False if there is no memory for it.
  bool Add(uintptr_t start, uint64_t size);

  // Removes the block and returns its size, or 0 if it is not there.
  uint64_t Take(uintptr_t start);

  // In address order. Blocks that come or go meanwhile may be missed.
  std::vector<Extent> Sorted() const;

 private:
  static constexpr size_t kSlots = 8;
  static constexpr size_t kLevels = 12;

  struct Bucket {
    std::array<std::atomic<uintptr_t>, kSlots> starts;
    std::array<std::atomic<uint64_t>, kSlots> sizes;
  };

  static size_t BucketsIn(size_t level) { return size_t{128} << (2 * level); }
  static size_t BucketOf(uintptr_t start, size_t level);
  Bucket* MakeLevel(size_t level);

  std::array<std::atomic<Bucket*>, kLevels> levels_{};
};

// The largest stretch of one region that no block covers. Both lists are in address order.
uint64_t LargestGap(const std::vector<Extent>& regions, const std::vector<Extent>& blocks);

}  // namespace tfmemtrace::tensorflow
