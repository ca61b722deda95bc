// What the kernel and the allocator say about the process's memory.
#pragma once

#include <cstdint>

#include "preload/base/duty_cycle.h"
#include "preload/base/next.h"
#include "preload/writer/system/glibc_heap.h"
#include "preload/writer/system/memory_limit.h"

namespace tfmemtrace {

// In bytes.
struct SystemSample {
  uint64_t rss = 0;
  uint64_t rss_files = 0;
  HeapTotals heap;
  MemoryLimit limit;
  uint64_t profiler = 0;
  bool python_finalizing = false;
  uint64_t swap = 0;
  uint64_t page_tables = 0;
  uint64_t children = 0;  // The writer adds this.
  uint64_t oom_kills = 0;
};

class SystemProbe {
 public:
  // The costlier figures are read less often, and repeated in between. `job_resident` is the
  // anonymous part of RSS without our own, as last known.
  const SystemSample& Sample(uint64_t now, uint64_t own_heap, uint64_t job_resident);
  const SystemSample& last() const { return sample_; }

  // Has the next sample read the limit's usage and the kill counter afresh.
  void Hurry() { usage_due_ = 0; }
  const std::string& kill_counter() const { return limits_.kill_counter(); }

 private:
  LimitReader limits_;
  GlibcHeap glibc_heap_{g_next.code};
  SystemSample sample_;
  uint64_t rss_at_usage_ = 0;
  DutyCycle heap_reads_{/*pause_per_work=*/1000, /*shortest=*/200};
  uint64_t heap_due_ = 0;
  uint64_t usage_due_ = 0;
  uint64_t limit_due_ = 0;
};

// Call at start-up: later, dlsym would have to wait for any dlopen that is under way.
void ResolveHeapStatistics();

// The file that defines the malloc behind the hooks.
const char* AllocatorFile();

// Whether the main thread has left by pthread_exit and only `own_threads` remain. The process would
// have ended by now without them.
bool OnlyOwnThreadsRemain(uint64_t own_threads);

}  // namespace tfmemtrace
