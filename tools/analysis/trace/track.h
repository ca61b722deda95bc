// A value over time, stored only at the points where it changed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace tfmemtrace {

template <typename Value>
class Track {
 public:
  struct Change {
    uint32_t point;
    Value value;
  };

  // `point` is no earlier than any before it.
  void Set(uint32_t point, const Value& value) {
    if (!changes_.empty() && changes_.back().point == point) changes_.pop_back();
    changes_.push_back({point, value});
  }

  Value Last() const { return changes_.empty() ? Value() : changes_.back().value; }

  Value At(size_t point) const {
    const auto after =
        std::partition_point(changes_.begin(), changes_.end(),
                             [&](const Change& change) { return change.point <= point; });
    return after == changes_.begin() ? Value() : after[-1].value;
  }

  // Moves each change at point p to `moved[p]`, which never falls as p rises.
  void Renumber(std::span<const uint32_t> moved) {
    size_t kept = 0;
    for (const Change change : changes_) {
      if (kept != 0 && changes_[kept - 1].point == moved[change.point]) --kept;
      changes_[kept++] = {moved[change.point], change.value};
    }
    changes_.resize(kept);
    changes_.shrink_to_fit();
  }

  const std::vector<Change>& changes() const { return changes_; }

 private:
  std::vector<Change> changes_;
};

}  // namespace tfmemtrace
