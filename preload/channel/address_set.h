// A lock-free hash set of the addresses of live blocks. The recorder has one of the sampled blocks,
// and each of TensorFlow's pools has two, with sizes, of its tensors and its regions.
//
// Each key has a slot, which never moves, and events name the slot, not the address. A freed
// block's slot stays taken until the free has its place in the ring, so it does not matter how
// soon, or on which thread, the address is used again. A slot also remembers a free that the ring
// had no room for.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace tfmemtrace {

class AddressSet {
 public:
  using Slot = uint32_t;

  struct Options {
    int first_table_bits;  // Each table that fills costs later look-ups a cache miss.
    bool with_sizes;
    // 8 is a cache line. With 16, a half-full table hardly overflows: each key that does takes a
    // page of the next table.
    size_t bucket_size;
  };

  // By how many keys are expected.
  static constexpr Options kThousands = {15, false, 8};
  static constexpr Options kMillions = {22, false, 16};
  static constexpr Options kHundredsWithSizes = {10, true, 8};

  constexpr explicit AddressSet(Options options) : options_(options) {}
  constexpr AddressSet() : AddressSet(kThousands) {}

  // `key` is at least 2, and not in the set. Nothing if there is no memory left.
  std::optional<Slot> Insert(uintptr_t key);

  std::optional<Slot> Find(uintptr_t key) const;

  // The key in a slot that has been used, or 0 if it has none now.
  uintptr_t KeyAt(Slot slot) const;

  // Takes `key` out of the set, but keeps its slot. One of the next three must follow.
  std::optional<Slot> Detach(uintptr_t key);
  void Reattach(Slot slot, uintptr_t key);
  void Release(Slot slot);
  void MarkUnsent(Slot slot, uint64_t position);  // Where in the ring the free would have been.

  // Passes each unsent free up to `position` to `take`, and releases its slot. A later one must
  // wait, as the ring may still hold earlier blocks of that slot. For one thread at a time.
  void SweepUnsent(uint64_t position, const std::function<void(Slot)>& take);

  // These three are for a set `with_sizes`.
  bool InsertWithSize(uintptr_t key, uint64_t size);
  // Removes the key and returns its size, or 0 if it is not there.
  uint64_t TakeSize(uintptr_t key);
  // In no order. Keys that come or go meanwhile may be missed.
  void ForEachSize(const std::function<void(uintptr_t key, uint64_t size)>& visit) const;

  // Empties the set while others may be using it. Each key that it takes out goes to `take`.
  void Drain(const std::function<void(uintptr_t key)>& take);

  // Empties the set and unmaps its tables. Nobody else may be using it.
  void Reset(Options options);

 private:
  // A key, or one of the states below.
  using Cell = std::atomic<uint64_t>;
  static constexpr uint64_t kEmpty = 0;
  static constexpr uint64_t kDetached = 1;
  static constexpr uint64_t kUnsent = uint64_t{1} << 63;  // Plus a position, below kPositions.
  static constexpr uint64_t kPositions = uint64_t{1} << 56;

  static bool IsKey(uint64_t cell) { return cell > kDetached && cell - kUnsent >= kPositions; }

  // A key can be in one bucket of each table, and each table is four times the one
  // before. So nothing is ever moved, and removal needs no tombstone. A table's sizes follow its
  // keys.
  static constexpr size_t kMaxTables = 10;
  static constexpr size_t kLargestTable = size_t{1} << 28;

  size_t TableSize(size_t table) const {
    return size_t{1} << (options_.first_table_bits + 2 * table);
  }
  size_t TableBytes(size_t table) const {
    return TableSize(table) * sizeof(Cell) * (options_.with_sizes ? 2 : 1);
  }
  // The sum of the sizes of the tables before it, a geometric series.
  Slot FirstSlot(size_t table) const { return (TableSize(table) - TableSize(0)) / 3; }
  size_t Bucket(uintptr_t key, size_t table) const;

  Cell* Table(size_t table) const;  // Null if it is not mapped, and then neither is any later one.
  Cell* EnsureTable(size_t table);
  size_t TableOf(Slot slot) const;
  Cell& At(Slot slot) const;
  Cell& SizeAt(Slot slot) const;

  template <typename Visitor>
  void ForEachCell(Visitor visit) const;

  Options options_;
  std::array<std::atomic<Cell*>, kMaxTables> tables_{};
  std::atomic<int64_t> unsent_ = 0;
};

}  // namespace tfmemtrace
