// Keeps finalisation from unmapping what a daemon thread is reading.
//
// A thread's frames stay still while it is inside malloc, with one exception: the thread that
// finalises Python frees the other threads' states without waiting for them. Readers stop once they
// see that, but one that was preempted may still follow a pointer, so arenas wait for it.
#pragma once

#include <atomic>
#include <cstdint>

namespace tfmemtrace::python {

// Construct one, then check that Python is not finalising, then read.
class Reader {
 public:
  Reader() { count_.fetch_add(1); }  // Sequentially consistent: pairs with the fence in AwaitAll.
  ~Reader() { count_.fetch_sub(1, std::memory_order_release); }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  // Waits, though not for ever, for the readers that started before finalisation.
  static void AwaitAll();

  // For the child of a fork, where the other threads are gone.
  static void ForgetAll() { count_.store(0); }

 private:
  alignas(64) static constinit inline std::atomic<int32_t> count_{0};
};

}  // namespace tfmemtrace::python
