// Finds the CUDA function that a caller would have reached without us.
//
// RTLD_NEXT is not enough. Python loads extensions with RTLD_LOCAL, each with the runtime that it
// was built for, so the answer depends on who is calling.
#pragma once

#include <atomic>

namespace tfmemtrace::cuda {

class Shadowed {
 public:
  explicit constexpr Shadowed(const char* name) : name_(name) {}

  // `caller` is a return address. Null if no library has the function, yet.
  void* For(const void* caller);

 private:
  struct CallSite {
    const void* caller;
    void* function;
    CallSite* next;
  };

  const char* name_;
  std::atomic<CallSite*> sites_ = nullptr;  // Grows at its head, and never shrinks.
};

}  // namespace tfmemtrace::cuda
