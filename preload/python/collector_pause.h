// Keeps Python's garbage collector, which can run any code, from starting in a scope with the GIL.
#pragma once

#include "preload/python/interpreter.h"

namespace tfmemtrace::python {

class CollectorPause {
 public:
  // False before Python 3.10, which has no such switch. A pause then does nothing.
  static bool Bind() {
    return FindSymbol("PyGC_Enable", enable_) && FindSymbol("PyGC_Disable", disable_);
  }

  CollectorPause() : was_enabled_(disable_ != nullptr && disable_() != 0) {}
  ~CollectorPause() {
    if (was_enabled_) enable_();
  }
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;

 private:
  static inline int (*enable_)() = nullptr;
  static inline int (*disable_)() = nullptr;  // Returns whether it was enabled.

  const bool was_enabled_;
};

}  // namespace tfmemtrace::python
