// A hash map in one array, for the loader's inner loop. A look-up costs one cache miss where IdMap
// has three, and an insertion allocates nothing. In exchange, values move when the map changes.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "tools/analysis/trace/id_map.h"

namespace tfmemtrace {

template <typename Value>
class FlatMap {
 public:
  size_t size() const { return size_; }

  // Value() if there is none.
  Value Get(uint64_t key) const { return slots_[Find(key)].value; }

  Value& operator[](uint64_t key) {
    if (4 * size_ >= 3 * slots_.size()) Grow();
    Slot& slot = slots_[Find(key)];
    size_ += std::exchange(slot.used, true) ? 0 : 1;
    slot.key = key;
    return slot.value;
  }

  void Erase(uint64_t key) {
    size_t hole = Find(key);
    size_ -= slots_[hole].used ? 1 : 0;
    // A search stops at a hole, so each later key that had to pass this slot moves up.
    for (size_t at = Wrap(hole + 1); slots_[at].used; at = Wrap(at + 1)) {
      if (Wrap(at - Home(slots_[at].key)) < Wrap(at - hole)) continue;
      slots_[std::exchange(hole, at)] = slots_[at];
    }
    slots_[hole] = {};
  }

 private:
  struct Slot {
    uint64_t key = 0;
    Value value = {};
    bool used = false;
  };

  size_t Wrap(size_t index) const { return index & (slots_.size() - 1); }

  // The top bits of a product depend on all bits of the hash.
  size_t Home(uint64_t key) const {
    return SecretHash()(key) * SecretHash::kMultiplier >> std::countl_zero(slots_.size() - 1);
  }

  // The key's slot, or the free one where it would go.
  size_t Find(uint64_t key) const {
    size_t at = Home(key);
    while (slots_[at].used && slots_[at].key != key) at = Wrap(at + 1);
    return at;
  }

  void Grow() {
    const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    for (const Slot& slot : old) {
      if (slot.used) slots_[Find(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(8);  // A power of two, and never all in use.
  size_t size_ = 0;
};

}  // namespace tfmemtrace
