#include "preload/base/private_heap.h"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <span>

#include "preload/base/system_calls.h"

namespace tfmemtrace {
namespace {

constexpr size_t kGrain = alignof(std::max_align_t);
constexpr size_t kHeader = sizeof(size_t);  // Before each block: its size, with this header.
constexpr size_t kLargestBlock = size_t{1} << 40;
constexpr size_t kRegionGrain = 512 << 10;
constexpr size_t kLargeBlock = 32 << 10;

struct SizeClass {
  size_t index;
  size_t size;
};

// Rounds up to three significant bits, as a floating-point number would.
SizeClass ClassOf(size_t size) {
  const size_t grains = (size - 1) / kGrain;
  const size_t exponent = std::bit_width(grains >> 3);
  return {4 * exponent + (grains >> exponent), (((grains >> exponent) + 1) << exponent) * kGrain};
}

size_t& SizeOf(const void* block) {
  return *reinterpret_cast<size_t*>(reinterpret_cast<uintptr_t>(block) - kHeader);
}

void DropPages(uintptr_t start, uintptr_t end) {
  const ErrnoGuard errno_guard;
  const uintptr_t page = getpagesize();
  start = (start + page - 1) & -page;
  end &= -page;
  if (start < end) syscall(SYS_madvise, start, end - start, MADV_DONTNEED);
}

}  // namespace

void* PrivateHeap::Allocate(size_t size) {
  if (size > kLargestBlock) return nullptr;
  const SizeClass size_class = ClassOf(size + kHeader);
  while (locked_.test_and_set(std::memory_order_acquire)) sched_yield();
  void* block = Reuse(size_class.index);
  const bool has_pages = block != nullptr && size_class.size < kLargeBlock;
  if (block == nullptr) block = Cut(size_class.size);
  locked_.clear(std::memory_order_release);
  if (block != nullptr && !has_pages) held_.fetch_add(size_class.size, std::memory_order_relaxed);
  return block;
}

// Only the lock's holder takes blocks off, so a head that compares equal has not left the list.
void* PrivateHeap::Reuse(size_t size_class) {
  std::atomic<FreeBlock*>& list = free_[size_class];
  FreeBlock* block = list.load(std::memory_order_acquire);  // Pairs with the release in Free.
  while (block != nullptr &&
         !list.compare_exchange_weak(block, block->next, std::memory_order_acquire)) {
  }
  return block;
}

void* PrivateHeap::Cut(size_t size) {
  const size_t count = region_count_.load(std::memory_order_relaxed);
  Region* region = std::find_if(regions_.data(), regions_.data() + count,
                                [&](const Region& each) { return each.used + size <= each.end; });
  if (region == regions_.data() + count) {
    // Each adds at least a quarter, so that regions stay few.
    const size_t bytes = (std::max(size + kGrain, mapped_ / 4) / kRegionGrain + 1) * kRegionGrain;
    const auto start = count < kRegions ? reinterpret_cast<uintptr_t>(MapPages(bytes)) : 0;
    if (start == 0) return nullptr;
    *region = {start, start + kGrain, start + bytes};
    mapped_ += bytes;
    region_count_.store(count + 1, std::memory_order_release);  // Pairs with Owns.
  }
  void* const block = reinterpret_cast<void*>(region->used);
  SizeOf(block) = size;
  std::atomic_thread_fence(std::memory_order_release);  // A forked child must find the size there.
  region->used += size;
  if (on_new_address_ != nullptr) on_new_address_(block);
  return block;
}

bool PrivateHeap::Owns(const void* block) const {
  const auto address = reinterpret_cast<uintptr_t>(block);
  return std::ranges::any_of(
      std::span(regions_).first(region_count_.load(std::memory_order_acquire)),
      [&](const Region& region) { return address >= region.start && address < region.end; });
}

void PrivateHeap::Free(void* block) {
  const size_t size = SizeOf(block);
  const auto start = reinterpret_cast<uintptr_t>(block);
  if (size >= kLargeBlock) {
    DropPages(start + sizeof(FreeBlock), start + size - kHeader);
    held_.fetch_sub(size, std::memory_order_relaxed);
  }
  std::atomic<FreeBlock*>& list = free_[ClassOf(size).index];
  auto* const freed = static_cast<FreeBlock*>(block);
  freed->next = list.load(std::memory_order_relaxed);
  while (!list.compare_exchange_weak(freed->next, freed, std::memory_order_release)) {
  }
}

size_t PrivateHeap::UsableSize(const void* block) { return SizeOf(block) - kHeader; }

void PrivateHeap::AfterFork() {
  locked_.clear();
  if (on_new_address_ == nullptr) return;
  for (const Region& region : std::span(regions_).first(region_count_)) {
    for (uintptr_t at = region.start + kGrain; at < region.used;) {
      on_new_address_(reinterpret_cast<void*>(at));
      at += SizeOf(reinterpret_cast<void*>(at));
    }
  }
}

}  // namespace tfmemtrace
