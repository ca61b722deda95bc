// What the calling thread is doing for TensorFlow, and how that follows work to other threads.
#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

#include "preload/base/hash.h"
#include "preload/channel/context.h"

namespace tfmemtrace::tensorflow {

class Rewrite;

// What a tf.data stage does with the elements that it reads.
enum class Retention : uint8_t {
  kNone,
  kTemporary,  // And then passes on the same buffers: shuffle and prefetch.
  kPermanent,  // A memory cache.
};

struct Work {
  Id launch = 0;
  Id stage = 0;
  Id op = 0;                     // If 0, and there is a `kernel`, it has not been read yet.
  Id scope = 0;                  // The graph in which to look up the names of ops: see graphs.h.
  const void* kernel = nullptr;  // Running further up this stack.
  Rewrite* rewrite = nullptr;    // Running further up this stack.
  bool launch_pending = false;   // This thread launched the work, and has not yet read its stack.
  bool eager = false;            // The launch was of one op, not of a graph.
  Retention retention = Retention::kNone;  // Of `stage`.
};

[[gnu::visibility("hidden")]] extern constinit thread_local Work t_work;

// Reading a stack or an op's name is slow, so hooks put it off. These do it on first use.
Id CurrentLaunch();
Id CurrentOp();

ThreadContext CurrentContext();

// Makes `closure` run as the current work, wherever it runs.
void PropagateWork(std::function<void()>& closure);

// If an exception or pthread_exit passes through, t_work is cleared and cannot dangle. Our private
// C++ runtime cannot run destructors for the host, so the frame has a personality routine instead.
template <typename Body>
[[gnu::noinline]] auto WithUnwindCleanup(const Body& body) {
  asm volatile(".cfi_personality 0x1b, tfmemtrace_clear_work");
  struct NoTailCall {
    ~NoTailCall() { asm volatile(""); }
  } keep_frame;
  return body();
}

// Restores t_work on leaving. Use it with WithUnwindCleanup.
class WorkScope {
 public:
  WorkScope() : outer_(t_work) {}
  ~WorkScope() { t_work = outer_; }
  WorkScope(const WorkScope&) = delete;
  WorkScope& operator=(const WorkScope&) = delete;

 private:
  Work outer_;
};

// Likewise for a part of the same launch: a stack that was read meanwhile is kept. It is no
// WorkScope: patching the saved copy, and then loading it whole, would stall the processor.
class NestedWorkScope {
 public:
  NestedWorkScope() : outer_(t_work) {}
  ~NestedWorkScope() {
    const Id launch = t_work.launch;
    const bool launch_pending = t_work.launch_pending;
    t_work = outer_;
    t_work.launch = launch;
    t_work.launch_pending = launch_pending;
  }
  NestedWorkScope(const NestedWorkScope&) = delete;
  NestedWorkScope& operator=(const NestedWorkScope&) = delete;

 private:
  Work outer_;
};

}  // namespace tfmemtrace::tensorflow
