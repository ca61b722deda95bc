// A hash map for keys that a trace chooses.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace tfmemtrace {

// With a hash that it can predict, a file could put all its keys in one bucket.
struct SecretHash {
  static constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;

  size_t operator()(uint64_t key) const noexcept {
    static const char placed_at_random = 0;
    key = (key ^ reinterpret_cast<uintptr_t>(&placed_at_random)) * kMultiplier;
    return key ^ key >> 32;
  }
};

// Its order differs from one run to the next.
template <typename Value>
using IdMap = std::unordered_map<uint64_t, Value, SecretHash>;

}  // namespace tfmemtrace
