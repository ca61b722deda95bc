// The library's own operator new and delete, put in place by the linker's --wrap. They reach the
// allocator past the hooks, and past any operator that the program has replaced.
#include <cstdlib>

#include "preload/hooks/next.h"
#include "preload/writer/thread.h"

namespace tfmemtrace {

extern "C" {

void* __wrap__Znwm(size_t size) {
  void* const block = g_next.malloc(size);
  if (block == nullptr) RunOutOfMemory();
  CountOwnHeap(block, 1);
  return block;
}

void __wrap__ZdlPv(void* block) {
  CountOwnHeap(block, -1);
  g_next.free(block);
}

void* __wrap__Znam(size_t size) { return __wrap__Znwm(size); }
void __wrap__ZdlPvm(void* block, size_t) { __wrap__ZdlPv(block); }
void __wrap__ZdaPv(void* block) { __wrap__ZdlPv(block); }
void __wrap__ZdaPvm(void* block, size_t) { __wrap__ZdlPv(block); }

}  // extern "C"
}  // namespace tfmemtrace
