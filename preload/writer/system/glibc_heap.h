// What mallinfo2 would say of glibc's heap, without its locks.
//
// mallinfo2 visits every free chunk while it holds the arena's lock, which can stop the job's
// malloc for seconds. This makes the same walk from the side. It reads through the kernel, so a
// stale pointer cannot fault, and starts a list again if the job changes it underfoot. The totals
// are exact for a heap at rest, and otherwise off by what moved during the walk.
#pragma once

#include <cstdint>
#include <optional>

#include "preload/base/loaded_code.h"
#include "preload/writer/system/census_pace.h"

namespace tfmemtrace {

struct HeapTotals {
  uint64_t in_use = 0;
  uint64_t free = 0;  // As far as it is known, without the pages that have gone back to the kernel.
};

// Counts the chunks on some of the free lists of every arena, a few at a time.
class FreeChunkCensus {
 public:
  enum class Lists { kSmall, kLarge };

  struct Result {
    uint64_t free = 0;
    uint64_t resident = 0;  // Of `free`.
    uint64_t arenas = 0;    // All that they have from the kernel.
  };

  explicit FreeChunkCensus(Lists lists) : lists_(lists) {}

  // Visits at most that many chunks. Returns the result with the last one, and then starts anew.
  std::optional<Result> Advance(uintptr_t main_arena, int chunks);

 private:
  bool NextList();
  void StartList();
  void Step();
  void Count(uintptr_t chunk, uint64_t size, Result& sum) const;
  uintptr_t FinishArena();

  Lists lists_;
  Result total_;
  uintptr_t arena_ = 0;
  uint64_t arena_size_ = 0;
  uintptr_t list_ = 0;  // The address of its head.
  uintptr_t chunk_ = 0;
  uintptr_t previous_ = 0;
  int attempts_ = 0;
  Result attempt_;
  Result best_attempt_;
};

class GlibcHeap {
 public:
  explicit GlibcHeap(CodeRange libc) : libc_(libc) {}

  // Does a bounded share of the walk, if one is due, and returns the latest totals. They are 0 if
  // the heap has an unknown layout, or a sandbox forbids the reads.
  HeapTotals Read(uint64_t now, uint64_t resident);

 private:
  // Small chunks are most of the work, and large ones most of the bytes. So each has its own pace.
  struct PacedCensus {
    bool Advance(uintptr_t main_arena, uint64_t now, uint64_t resident);

    FreeChunkCensus census;
    std::optional<FreeChunkCensus::Result> last = {};
    uint64_t cpu_microseconds = 0;
    CensusPace pace = {};
  };

  CodeRange libc_;
  uintptr_t main_arena_ = 0;
  uintptr_t mapped_total_ = 0;  // The address of glibc's count of chunks with their own mapping.
  int searches_ = 0;
  PacedCensus small_{FreeChunkCensus(FreeChunkCensus::Lists::kSmall)};
  PacedCensus large_{FreeChunkCensus(FreeChunkCensus::Lists::kLarge)};
  HeapTotals totals_;
};

}  // namespace tfmemtrace
