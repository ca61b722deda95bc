#include "preload/writer/system/system_probe.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "preload/base/next.h"
#include "preload/base/system_calls.h"
#include "preload/python/python.h"
#include "preload/writer/system/files.h"
#include "preload/writer/system/processes.h"

namespace tfmemtrace {
namespace {

constexpr uint64_t kUsageMilliseconds = 1000;
constexpr uint64_t kTightUsageMilliseconds = 150;
constexpr uint64_t kUsageStepBytes = 64 << 20;
constexpr uint64_t kLimitMilliseconds = 10'000;

struct HeapFunctions {
  int (*tcmalloc)(const char*, size_t*);
  int (*jemalloc)(const char*, void*, size_t*, void*, size_t);
  const char* (*glibc)();
  const char* file;
};
constinit HeapFunctions g_heap{};

HeapTotals ReadTcmalloc() {
  const auto read = [](const char* name) {
    size_t value = 0;
    g_heap.tcmalloc(name, &value);
    return value;
  };
  const size_t in_use = read("generic.current_allocated_bytes");
  const size_t held = read("generic.heap_size") - read("tcmalloc.pageheap_unmapped_bytes");
  return {in_use, held - std::min(in_use, held)};
}

HeapTotals ReadJemalloc() {
  const auto read = [](const char* name) {
    size_t value = 0;
    size_t size = sizeof value;
    g_heap.jemalloc(name, &value, &size, nullptr, 0);
    return value;
  };
  uint64_t epoch = 1;
  g_heap.jemalloc("epoch", nullptr, nullptr, &epoch, sizeof epoch);  // Refreshes the statistics.
  const size_t in_use = read("stats.allocated");
  const size_t held = read("stats.resident");
  return {in_use, held - std::min(in_use, held)};
}

HeapTotals ReadHeap() {
  if (g_heap.tcmalloc != nullptr) return ReadTcmalloc();
  return g_heap.jemalloc != nullptr ? ReadJemalloc() : HeapTotals{};
}

template <typename Function>
void FindInAllocator(Function*& function, const char* name) {
  void* const found = FindNext(name);
  if (g_next.code.Contains(found)) function = reinterpret_cast<Function*>(found);
}

}  // namespace

void ResolveHeapStatistics() {
  FindInAllocator(g_heap.tcmalloc, "MallocExtension_GetNumericProperty");
  FindInAllocator(g_heap.jemalloc, "mallctl");
  FindInAllocator(g_heap.glibc, "gnu_get_libc_version");
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(g_next.code.start), &info);
  g_heap.file = info.dli_fname;
}

const char* AllocatorFile() { return g_heap.file != nullptr ? g_heap.file : ""; }

const SystemSample& SystemProbe::Sample(uint64_t now, uint64_t own_heap, uint64_t job_resident) {
  // Not /proc/self, which shows nothing once the main thread has left.
  const std::string text = ReadFile("/proc/thread-self/statm");
  if (const std::vector<std::string_view> pages = Split(text, ' '); pages.size() > 2) {
    sample_.rss = ParseNumber(pages[1]).value_or(0) * getpagesize();
    sample_.rss_files = ParseNumber(pages[2]).value_or(0) * getpagesize();
  }
  if (now >= limit_due_) {
    limits_.Choose();
    limit_due_ = now + kLimitMilliseconds;
  }
  const auto [low, high] = std::minmax(sample_.rss, rss_at_usage_);
  if (now >= usage_due_ || high - low >= kUsageStepBytes) {
    sample_.limit = limits_.Read();
    rss_at_usage_ = sample_.rss;
    sample_.oom_kills = limits_.ReadKills();
    const ProcessMemory memory = ReadMemory(0);
    sample_.swap = memory.swap;
    sample_.page_tables = memory.page_tables;
    // Shared memory and children can use up the rest while our own RSS stands still.
    const bool is_tight = sample_.limit.cgroup && 2 * sample_.limit.usage > sample_.limit.limit;
    usage_due_ = now + (is_tight ? kTightUsageMilliseconds : kUsageMilliseconds);
  }
  if (g_heap.glibc != nullptr) {
    sample_.heap = glibc_heap_.Read(now, job_resident);
  } else if (now >= heap_due_) {
    heap_reads_.BeginTurn();
    sample_.heap = ReadHeap();
    heap_due_ = now + heap_reads_.EndTurn();
  }
  sample_.profiler = own_heap;
  sample_.python_finalizing = python::IsFinalizing();
  return sample_;
}

bool OnlyOwnThreadsRemain(uint64_t own_threads) {
  const std::string status = ReadFile("/proc/self/status");
  return status.find("\nState:\tZ") != std::string::npos &&
         Field(status, "Threads:") == own_threads + 1;
}

}  // namespace tfmemtrace
