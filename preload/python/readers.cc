#include "preload/python/readers.h"

#include <cerrno>
#include <ctime>

namespace tfmemtrace::python {

void Reader::AwaitAll() {
  constexpr timespec kPause = {.tv_sec = 0, .tv_nsec = 1'000'000};
  static constinit std::atomic<int> pauses_left{2000};  // For all calls together.

  const int saved_errno = errno;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  while (count_.load(std::memory_order_acquire) > 0 && pauses_left.fetch_sub(1) > 0) {
    nanosleep(&kPause, nullptr);
  }
  errno = saved_errno;
}

}  // namespace tfmemtrace::python
