// A fixed-size map from addresses or ids to small values. It never allocates or waits, so a fork
// cannot leave it locked. When the few slots that a key may use are full, the least recently used
// entry that the caller can spare makes room. Each slot is guarded by a sequence lock.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>

#include "preload/base/address.h"

namespace tfmemtrace {

// Key 0 is never stored. Value is trivially copyable, and a whole number of words.
template <typename Value, size_t kSlots>
class Table {
 public:
  std::optional<Value> Find(uint64_t key) {
    const size_t index = IndexOf(key);
    if (index == kSlots) return std::nullopt;
    Slot& slot = slots_[index];
    const uint32_t version = slot.version.load(std::memory_order_acquire);  // Pairs with Write.
    const Value value = slot.Load();
    const uint64_t found = keys_[index].load(kRelaxed);
    std::atomic_thread_fence(std::memory_order_acquire);  // Pairs with the fence in Write.
    if (version % 2 != 0 || found != key || slot.version.load(kRelaxed) != version) {
      return std::nullopt;
    }
    const uint32_t now = clock_.load(kRelaxed);
    if (slot.used.load(kRelaxed) != now) slot.used.store(now, kRelaxed);
    return value;
  }

  // False if there was no room. `can_evict(key, value)` says which entries may go.
  template <typename CanEvict>
  bool Put(uint64_t key, const Value& value, CanEvict can_evict) {
    for (size_t attempt = 0; key != 0 && attempt < kWays; ++attempt) {
      const std::optional<Claim> claim = Choose(key, can_evict);
      if (!claim) break;
      if (Write(*claim, key, value)) return true;
    }
    return false;
  }

  bool Put(uint64_t key, const Value& value) {
    return Put(key, value, [](uint64_t, const Value&) { return true; });
  }

  // Removes the entry and returns it, to one caller only.
  std::optional<Value> Take(uint64_t key) {
    const size_t index = IndexOf(key);
    if (index == kSlots) return std::nullopt;
    const Claim claim = Observe(index);
    const Value value = slots_[index].Load();
    if (keys_[index].load(kRelaxed) != key || !Write(claim, 0, value)) return std::nullopt;
    return value;
  }

  // An entry that is put meanwhile may stay.
  void Clear() {
    for (const std::atomic<uint64_t>& key : keys_) Take(key.load(kRelaxed));
  }

 private:
  static_assert(std::has_single_bit(kSlots));
  static constexpr size_t kWays = 8;  // Their keys fill one cache line.
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  using Words = std::array<uint64_t, sizeof(Value) / 8>;

  struct Slot {
    Value Load() const {
      // Not word by word: the wide loads that copy the value on would stall behind narrow stores.
      // The version tells of a torn value.
      Value value;
      std::memcpy(&value, static_cast<const void*>(&words), sizeof value);
      return value;
    }

    std::atomic<uint32_t> version;  // Odd while the slot or its key is being written.
    std::atomic<uint32_t> used;
    std::array<std::atomic<uint64_t>, std::tuple_size_v<Words>> words;
  };

  // A slot as it was when chosen. Writing it fails if it has changed since.
  struct Claim {
    size_t index;
    uint32_t version;
  };

  static size_t FirstWay(uint64_t key) {
    return FibonacciHash(key, std::countr_zero(kSlots)) & ~(kWays - 1);
  }

  size_t IndexOf(uint64_t key) const {
    for (size_t index = FirstWay(key), end = index + kWays; key != 0 && index < end; ++index) {
      if (keys_[index].load(kRelaxed) == key) return index;
    }
    return kSlots;
  }

  Claim Observe(size_t index) const {
    return {index, slots_[index].version.load(std::memory_order_acquire)};
  }

  template <typename CanEvict>
  std::optional<Claim> Choose(uint64_t key, CanEvict can_evict) const {
    const size_t first = FirstWay(key);
    for (const uint64_t wanted : {key, uint64_t{0}}) {
      for (size_t index = first; index < first + kWays; ++index) {
        const Claim claim = Observe(index);
        if (keys_[index].load(kRelaxed) == wanted) return claim;
      }
    }
    std::optional<Claim> oldest;
    uint32_t oldest_age = 0;
    for (size_t index = first; index < first + kWays; ++index) {
      const Claim claim = Observe(index);
      const uint32_t age = clock_.load(kRelaxed) - slots_[index].used.load(kRelaxed);
      if (age >= oldest_age && can_evict(keys_[index].load(kRelaxed), slots_[index].Load())) {
        oldest = claim;
        oldest_age = age;
      }
    }
    return oldest;
  }

  bool Write(Claim claim, uint64_t key, const Value& value) {
    Slot& slot = slots_[claim.index];
    uint32_t version = claim.version;
    if (version % 2 != 0 || !slot.version.compare_exchange_strong(version, version + 1)) {
      return false;
    }
    std::atomic_thread_fence(std::memory_order_release);
    keys_[claim.index].store(key, kRelaxed);
    const auto words = std::bit_cast<Words>(value);
    for (size_t i = 0; i < words.size(); ++i) slot.words[i].store(words[i], kRelaxed);
    slot.used.store(clock_.fetch_add(1, kRelaxed) + 1, kRelaxed);
    slot.version.store(version + 2, std::memory_order_release);
    return true;
  }

  alignas(64) std::array<std::atomic<uint64_t>, kSlots> keys_{};
  std::array<Slot, kSlots> slots_{};
  std::atomic<uint32_t> clock_ = 0;
};

}  // namespace tfmemtrace
