// Looks up a map of address ranges that do not overlap, each keyed by its start.
#pragma once

#include <cstdint>
#include <iterator>

namespace tfmemtrace {

// The range that has `address`, or else the first after it. `end_of` takes a value of the map.
template <typename Ranges, typename EndOf>
auto FirstRangeFrom(Ranges& ranges, uintptr_t address, EndOf end_of) {
  const auto after = ranges.upper_bound(address);
  const bool is_inside = after != ranges.begin() && end_of(std::prev(after)->second) > address;
  return is_inside ? std::prev(after) : after;
}

}  // namespace tfmemtrace
