// The heap of the library's own threads.
//
// glibc would give each of them an arena, which reserves 64 MiB of address space and so can cost a
// job under `ulimit -v` its life. With a heap of their own they also never hold a lock of the
// job's allocator, and stay out of its statistics.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace tfmemtrace {

// Blocks come in size classes, four for each doubling, and are cut from regions that are never
// unmapped. A freed block waits for the next request of its class, without its pages if it is
// large.
class PrivateHeap {
 public:
  // `on_new_address` hears of each address before its first use.
  constexpr explicit PrivateHeap(void (*on_new_address)(void*) = nullptr)
      : on_new_address_(on_new_address) {}

  // Null if the kernel refuses. It takes a lock, so it is not for the job's threads.
  void* Allocate(size_t size);

  // These are lock-free, and for any thread.
  bool Owns(const void* block) const;
  void Free(void* block);
  static size_t UsableSize(const void* block);
  // With the free blocks that keep their pages, which would otherwise pass for the job's memory.
  uint64_t bytes_held() const { return held_.load(std::memory_order_relaxed); }

  // In a forked child, where the lock's holder is gone. Announces every address again.
  void AfterFork();

 private:
  struct FreeBlock {
    FreeBlock* next;
  };

  struct Region {
    uintptr_t start = 0;
    uintptr_t used = 0;  // Where the next block will start.
    uintptr_t end = 0;
  };

  static constexpr size_t kClasses = 160;
  static constexpr size_t kRegions = 64;

  void* Reuse(size_t size_class);
  void* Cut(size_t size);

  void (*on_new_address_)(void*);
  std::atomic_flag locked_;
  std::array<std::atomic<FreeBlock*>, kClasses> free_{};
  std::array<Region, kRegions> regions_{};
  std::atomic<size_t> region_count_ = 0;
  size_t mapped_ = 0;
  std::atomic<uint64_t> held_ = 0;
};

}  // namespace tfmemtrace
