// A value for each slot of the address set that is in use. Slots are scattered by a hash and most
// are empty, so an empty one takes 4 bytes, and the values lie side by side.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <utility>
#include <vector>

namespace tfmemtrace {

template <typename Value>
class SlotMap {
 public:
  // Null if the slot is empty.
  Value* Find(uint32_t slot) {
    return NumberAt(slot) != 0 ? &values_[NumberAt(slot) - 1] : nullptr;
  }

  const Value& At(uint32_t slot) const { return values_[NumberAt(slot) - 1]; }

  void Set(uint32_t slot, const Value& value) {
    if (slot / kPageSize >= pages_.size()) pages_.resize(slot / kPageSize + 1);
    std::unique_ptr<Page>& page = pages_[slot / kPageSize];
    if (!page) page = std::make_unique<Page>();
    uint32_t& number = (*page)[slot % kPageSize];
    if (number == 0) number = TakeNumber();
    values_[number - 1] = value;
  }

  // The slot must be in use.
  void Erase(uint32_t slot) {
    unused_.push_back(std::exchange((*pages_[slot / kPageSize])[slot % kPageSize], 0));
    values_[unused_.back() - 1] = {};
  }

  // With an empty Value in each unused place. Far quicker than ForEach, which reads every slot.
  const std::deque<Value>& values() const { return values_; }

  // Calls `visit(slot, value)`, in the order of slots.
  template <typename Visitor>
  void ForEach(Visitor visit) const {
    for (size_t page = 0; page < pages_.size(); ++page) {
      for (size_t i = 0; pages_[page] && i < kPageSize; ++i) {
        const uint32_t number = (*pages_[page])[i];
        if (number != 0) visit(page * kPageSize + i, values_[number - 1]);
      }
    }
  }

 private:
  static constexpr size_t kPageSize = 254;  // 1 KiB, with the heap's header.
  using Page = std::array<uint32_t, kPageSize>;

  // A value's place in `values_` plus 1, or 0 for none.
  uint32_t NumberAt(uint32_t slot) const {
    const size_t page = slot / kPageSize;
    return page < pages_.size() && pages_[page] ? (*pages_[page])[slot % kPageSize] : 0;
  }

  uint32_t TakeNumber() {
    if (unused_.empty()) {
      values_.emplace_back();
      return values_.size();
    }
    const uint32_t number = unused_.back();
    unused_.pop_back();
    return number;
  }

  std::vector<std::unique_ptr<Page>> pages_;
  std::deque<Value> values_;
  std::deque<uint32_t> unused_;
};

}  // namespace tfmemtrace
