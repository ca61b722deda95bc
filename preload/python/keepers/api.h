// The functions and types of CPython that the walk uses, found by symbol.
#pragma once

#include <cstdint>

#include "preload/python/keepers/object_layout.h"

namespace tfmemtrace::python::keepers {

using Object = uintptr_t;
using Visitor = int (*)(Object child, void* context);  // Not 0 to stop.

// None of the functions that take an object allocates, or changes a reference count.
struct Api {
  const ObjectLayout* layout = nullptr;  // Null unless the interpreter can be walked.

  int (*is_initialized)();
  uintptr_t (*main_interpreter)();
  uintptr_t (*new_thread)(uintptr_t interpreter);
  void (*take_gil)(uintptr_t thread);
  void (*clear_thread)(uintptr_t thread);
  void (*delete_current_thread)();
  uintptr_t (*next_thread)(uintptr_t thread);
  void (*get_allocator)(int domain, void* allocator);

  Object (*modules)();
  int (*next_in_dict)(Object dict, int64_t* position, Object* key, Object* value);
  int (*is_tracked)(Object object);
};

[[gnu::visibility("hidden")]] extern constinit Api g_api;

}  // namespace tfmemtrace::python::keepers
