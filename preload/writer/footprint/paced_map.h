// Items that a Pacer looks at. They wait in the order in which they are due, so a tick costs only
// as much as is due, however many there are.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

#include "preload/writer/footprint/pacer.h"

namespace tfmemtrace {

// An Item has a `backoff`.
template <typename Item>
class PacedMap {
 public:
  using Items = std::map<uintptr_t, Item>;

  explicit PacedMap(Pacer::FirstLook first) : pacer_(first) {}

  const Items& items() const { return items_; }

  // A key that is in the map keeps its item.
  void Insert(uintptr_t key, Item item) {
    const auto [place, is_new] = items_.emplace(key, std::move(item));
    if (is_new) queue_.emplace(place->second.backoff.due(), key);
  }

  Item Take(typename Items::const_iterator place) {
    queue_.erase({place->second.backoff.due(), place->first});
    return std::move(items_.extract(place).mapped());
  }

  template <typename Predicate>
  void BringForward(uint64_t now, Predicate is_wanted) {
    for (auto& [key, item] : items_) {
      if (!is_wanted(item)) continue;
      queue_.erase({item.backoff.due(), key});
      item.backoff.BringForward(now);
      queue_.emplace(item.backoff.due(), key);
    }
  }

  // As Pacer::Run.
  template <typename Look>
  void Run(uint64_t now, Look look) {
    while (!queue_.empty() && queue_.begin()->first <= now) {
      Item& item = items_.find(queue_.begin()->second)->second;
      if (!pacer_.Try(now, item.backoff, [&] { return look(item); })) return;
      auto entry = queue_.extract(queue_.begin());
      entry.value().first = item.backoff.due();
      queue_.insert(std::move(entry));
    }
  }

 private:
  Pacer pacer_;
  Items items_;
  std::set<std::pair<uint64_t, uintptr_t>> queue_;  // When each key is due.
};

}  // namespace tfmemtrace
