// Where the library's own threads get their memory: see private_heap.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "preload/base/address_filter.h"
#include "preload/base/private_heap.h"

namespace tfmemtrace {

// Set by each of the library's threads, before it allocates.
[[gnu::visibility("hidden")]] inline constinit thread_local bool t_is_own_thread = false;

// For their operator new.
[[gnu::visibility("hidden")]] inline constinit PrivateHeap g_own_objects;

// For their calls of malloc, such as zstd's and glibc's own. Any thread may free these blocks, so
// they stay in the address filter, and only free's slow path has to know them.
[[gnu::visibility("hidden")]] inline constinit PrivateHeap g_own_blocks([](void* block) {
  g_address_filter.Add(reinterpret_cast<uintptr_t>(block));
});

inline uint64_t OwnHeapBytes() { return g_own_objects.bytes_held() + g_own_blocks.bytes_held(); }

}  // namespace tfmemtrace
