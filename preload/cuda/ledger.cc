#include "preload/cuda/ledger.h"

#include <pthread.h>

#include <atomic>

#include "preload/record/recorder.h"

namespace tfmemtrace::cuda {
namespace {

constinit std::atomic<uint64_t> g_clock = 1;

}  // namespace

Block::Block(uint64_t address, uint64_t size, MemoryId memory)
    : key_(address != 0 ? reinterpret_cast<const void*>(address) : this),
      size_(size),
      memory_(memory) {
  MemoryTotals(memory_).AddInUse(static_cast<int64_t>(size_));
  RecordAlways(key_, size_, Layer::kCuda, memory_);
}

Block::~Block() {
  RecordFree(key_, Layer::kCuda);
  MemoryTotals(memory_).AddInUse(-static_cast<int64_t>(size_));
}

Ledger& Ledger::Get() {
  static constinit Ledger* ledger = nullptr;
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const Suspension our_own_work;
    ledger = new Ledger;
    auto unlock = [] { ledger->mutex_.unlock(); };
    pthread_atfork([] { ledger->mutex_.lock(); }, unlock, unlock);
  });
  return *ledger;
}

LogicalTime Ledger::Now() { return g_clock; }

void Ledger::Add(uint64_t address, std::shared_ptr<Block> block, Context context) {
  const std::lock_guard lock(mutex_);
  addresses_[address] = {std::move(block), g_clock++, context};
}

void Ledger::AddHandle(uint64_t handle, std::shared_ptr<Block> block) {
  const std::lock_guard lock(mutex_);
  handles_.erase(handle);
  handles_.insert({handle, {std::move(block), g_clock++}});
}

void Ledger::Map(uint64_t address, uint64_t handle) {
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find(handle);
  if (found != handles_.end()) addresses_[address] = {found->second.block, g_clock++};
}

void Ledger::Retain(uint64_t handle, uint64_t address) {
  const std::lock_guard lock(mutex_);
  const auto after = addresses_.upper_bound(address);
  if (after == addresses_.begin()) return;
  const auto& [start, mapping] = *std::prev(after);
  if (address - start >= mapping.block->size()) return;
  handles_.insert({handle, {mapping.block, g_clock++}});
}

void Ledger::Remove(uint64_t address, uint64_t size, LogicalTime began) {
  const std::lock_guard lock(mutex_);
  auto entry = addresses_.lower_bound(address);
  while (entry != addresses_.end() && entry->first - address < size) {
    entry = entry->second.added < began ? addresses_.erase(entry) : std::next(entry);
  }
}

void Ledger::RemoveHandle(uint64_t handle, LogicalTime began) {
  const std::lock_guard lock(mutex_);
  const auto [oldest, end] = handles_.equal_range(handle);
  if (oldest != end && oldest->second.added < began) handles_.erase(oldest);
}

void Ledger::RemoveContext(Context context, LogicalTime began) {
  if (context == nullptr) return;
  const std::lock_guard lock(mutex_);
  std::erase_if(addresses_, [&](const auto& entry) {
    return entry.second.context == context && entry.second.added < began;
  });
}

}  // namespace tfmemtrace::cuda
