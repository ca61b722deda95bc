#include "preload/channel/address_set.h"

#include "preload/base/assert.h"
#include "preload/base/hash.h"
#include "preload/base/system_calls.h"

namespace tfmemtrace {

// Only the thread that has a block looks for its key, and whatever gave it the block came after
// Insert. So keys and sizes need no ordering of their own.
std::optional<AddressSet::Slot> AddressSet::Insert(uintptr_t key) {
  TFMEMTRACE_ASSERT(IsKey(key));
  for (size_t table = 0; Cell* const cells = EnsureTable(table); ++table) {
    const size_t bucket = Bucket(key, table);
    for (size_t i = bucket; i < bucket + options_.bucket_size; ++i) {
      uint64_t empty = kEmpty;
      // Pairs with Release: our events will follow the free of the slot's last block.
      if (cells[i].load(std::memory_order_relaxed) == kEmpty &&
          cells[i].compare_exchange_strong(empty, key, std::memory_order_acquire)) {
        return FirstSlot(table) + i;
      }
    }
  }
  return std::nullopt;
}

std::optional<AddressSet::Slot> AddressSet::Find(uintptr_t key) const {
  if (!IsKey(key)) return std::nullopt;  // A job may free anything, such as null.
  for (size_t table = 0; const Cell* const cells = Table(table); ++table) {
    const size_t bucket = Bucket(key, table);
    for (size_t i = bucket; i < bucket + options_.bucket_size; ++i) {
      if (cells[i].load(std::memory_order_relaxed) == key) return FirstSlot(table) + i;
    }
  }
  return std::nullopt;
}

uintptr_t AddressSet::KeyAt(Slot slot) const {
  const uint64_t cell = At(slot).load(std::memory_order_relaxed);
  return IsKey(cell) ? cell : 0;
}

std::optional<AddressSet::Slot> AddressSet::Detach(uintptr_t key) {
  const std::optional<Slot> slot = Find(key);
  // An exchange, so that a job's racing double free cannot release one slot twice.
  if (slot && At(*slot).compare_exchange_strong(key, kDetached, std::memory_order_relaxed)) {
    return slot;
  }
  return std::nullopt;
}

void AddressSet::Reattach(Slot slot, uintptr_t key) {
  TFMEMTRACE_ASSERT(At(slot).load(std::memory_order_relaxed) == kDetached);
  At(slot).store(key, std::memory_order_relaxed);
}

void AddressSet::Release(Slot slot) {
  TFMEMTRACE_ASSERT(At(slot).load(std::memory_order_relaxed) != kEmpty);
  At(slot).store(kEmpty, std::memory_order_release);
}

void AddressSet::MarkUnsent(Slot slot, uint64_t position) {
  TFMEMTRACE_ASSERT(At(slot).load(std::memory_order_relaxed) == kDetached && position < kPositions);
  unsent_.fetch_add(1, std::memory_order_relaxed);  // First, so that the count is never too low.
  At(slot).store(kUnsent + position, std::memory_order_relaxed);
}

template <typename Visitor>
void AddressSet::ForEachCell(Visitor visit) const {
  for (size_t table = 0; const Cell* const cells = Table(table); ++table) {
    const Slot first = FirstSlot(table);
    for (size_t i = 0, size = TableSize(table); i < size; ++i) {
      visit(first + i, cells[i].load(std::memory_order_relaxed));
    }
  }
}

void AddressSet::SweepUnsent(uint64_t position, const std::function<void(Slot)>& take) {
  if (unsent_.load(std::memory_order_relaxed) == 0) return;
  ForEachCell([&](Slot slot, uint64_t cell) {
    if (cell < kUnsent || cell - kUnsent > position) return;
    take(slot);
    Release(slot);
    unsent_.fetch_sub(1, std::memory_order_relaxed);
  });
  TFMEMTRACE_ASSERT(unsent_.load(std::memory_order_relaxed) >= 0);
}

bool AddressSet::InsertWithSize(uintptr_t key, uint64_t size) {
  const std::optional<Slot> slot = Insert(key);
  if (slot) SizeAt(*slot).store(size, std::memory_order_relaxed);
  return slot.has_value();
}

uint64_t AddressSet::TakeSize(uintptr_t key) {
  const std::optional<Slot> slot = Find(key);
  if (!slot) return 0;
  Cell& cell = SizeAt(*slot);
  const uint64_t size = cell.load(std::memory_order_relaxed);
  cell.store(0, std::memory_order_relaxed);  // So that ForEachSize cannot give it to the next key.
  Release(*slot);
  return size;
}

void AddressSet::ForEachSize(const std::function<void(uintptr_t, uint64_t)>& visit) const {
  ForEachCell([&](Slot slot, uint64_t cell) {
    const uint64_t size = IsKey(cell) ? SizeAt(slot).load(std::memory_order_relaxed) : 0;
    if (size != 0) visit(cell, size);
  });
}

void AddressSet::Drain(const std::function<void(uintptr_t)>& take) {
  SweepUnsent(kPositions, [](Slot) {});
  ForEachCell([&](Slot, uint64_t cell) {
    const std::optional<Slot> slot = Detach(cell);
    if (!slot) return;
    take(cell);
    Release(*slot);
  });
}

void AddressSet::Reset(Options options) {
  for (size_t table = 0; Cell* const cells = Table(table); ++table) {
    UnmapPages(cells, TableBytes(table));
    tables_[table] = nullptr;
  }
  options_ = options;
  unsent_ = 0;
}

size_t AddressSet::Bucket(uintptr_t key, size_t table) const {
  return (Mix(table, key) >> 16) & (TableSize(table) - options_.bucket_size);
}

AddressSet::Cell* AddressSet::Table(size_t table) const {
  // Pairs with the exchange in EnsureTable.
  return table < kMaxTables ? tables_[table].load(std::memory_order_acquire) : nullptr;
}

AddressSet::Cell* AddressSet::EnsureTable(size_t table) {
  Cell* cells = Table(table);
  if (cells != nullptr || table >= kMaxTables || TableSize(table) > kLargestTable) return cells;
  auto* const mapped = static_cast<Cell*>(MapPages(TableBytes(table)));  // Zeroed, so all kEmpty.
  if (mapped == nullptr) return nullptr;
  if (tables_[table].compare_exchange_strong(cells, mapped)) return mapped;
  UnmapPages(mapped, TableBytes(table));
  return cells;
}

size_t AddressSet::TableOf(Slot slot) const {
  size_t table = 0;
  while (slot >= FirstSlot(table + 1)) ++table;
  TFMEMTRACE_ASSERT(Table(table) != nullptr);
  return table;
}

AddressSet::Cell& AddressSet::At(Slot slot) const {
  const size_t table = TableOf(slot);
  return tables_[table].load(std::memory_order_acquire)[slot - FirstSlot(table)];
}

AddressSet::Cell& AddressSet::SizeAt(Slot slot) const {
  TFMEMTRACE_ASSERT(options_.with_sizes);
  return (&At(slot))[TableSize(TableOf(slot))];
}

}  // namespace tfmemtrace
