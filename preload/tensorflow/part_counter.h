// Counts the parts of live objects, such as a graph's nodes, by the Python stack that added them.
#pragma once

#include <unistd.h>

#include "preload/base/hash.h"
#include "preload/base/table.h"
#include "preload/channel/facts.h"

namespace tfmemtrace::tensorflow {

// Parts that find no room are not counted: a count that could not go down would be a false leak.
template <Counter kCounter>
class PartCounter {
 public:
  void Add(const void* object, int64_t count, Id frame) {
    const int64_t process = getpid();
    const uint64_t key = Mix(Mix(AddressOf(object), process), frame);
    std::optional<Parts> parts = parts_.Find(key);
    if (!parts) {
      parts = {frame, 0, process, newest_.Find(AddressOf(object)).value_or(0)};
      if (!parts_.Put(key, *parts, kEvictNone)) return;
      if (!newest_.Put(AddressOf(object), key, kEvictNone)) return void(parts_.Take(key));
    }
    parts->count += count;
    if (parts_.Put(key, *parts, kEvictNone)) Count(kCounter, count, frame);
  }

  void RemoveAll(const void* object) {
    uint64_t key = newest_.Take(AddressOf(object)).value_or(0);
    while (const std::optional<Parts> parts = parts_.Take(key)) {
      // The trace of a forked child never counted what it inherited.
      if (parts->process == getpid()) Count(kCounter, -parts->count, parts->frame);
      key = parts->earlier;
    }
  }

  void Clear() {
    newest_.Clear();
    parts_.Clear();
  }

 private:
  struct Parts {
    Id frame;
    int64_t count;
    int64_t process;
    uint64_t earlier;  // The key of the same object's parts from another stack, or 0.
  };

  static constexpr auto kEvictNone = [](uint64_t, const auto&) { return false; };

  Table<uint64_t, 4096> newest_;
  Table<Parts, 16384> parts_;
};

}  // namespace tfmemtrace::tensorflow
