#include "preload/tensorflow/work.h"

#include <unwind.h>

#include <utility>

#include "preload/python/python.h"
#include "preload/tensorflow/ops.h"

namespace tfmemtrace::tensorflow {

constinit thread_local Work t_work;

Id CurrentLaunch() {
  if (std::exchange(t_work.launch_pending, false)) {
    if (const Id stack = python::CaptureStack()) t_work.launch = stack;
  }
  return t_work.launch;
}

Id CurrentOp() {
  if (t_work.op == 0 && t_work.kernel != nullptr) t_work.op = DefineKernel(t_work.kernel);
  return t_work.op;
}

// It does not resolve a pending launch, as the block being recorded gets this thread's stack
// anyway.
ThreadContext CurrentContext() { return {t_work.launch, CurrentOp(), t_work.stage}; }

// libstdc++ has never changed the layout of std::function, and each one brings its own code to
// copy and destroy it. So ours and TensorFlow's can hold each other.
void PropagateWork(std::function<void()>& closure) {
  if (!closure || (CurrentLaunch() | CurrentOp() | t_work.stage | t_work.scope) == 0) return;
  closure = [work = t_work, inner = std::move(closure)] {
    const WorkScope scope;
    // A rewrite belongs to the thread. It runs its graph inline, callbacks and all.
    Rewrite* const rewrite = t_work.rewrite;
    t_work = work;
    t_work.kernel = nullptr;  // It may be gone by now.
    t_work.rewrite = rewrite;
    WithUnwindCleanup(inner);
  };
}

extern "C" [[gnu::used]] _Unwind_Reason_Code tfmemtrace_clear_work(int, _Unwind_Action actions,
                                                                   uint64_t, _Unwind_Exception*,
                                                                   _Unwind_Context*) {
  if ((actions & _UA_CLEANUP_PHASE) != 0) t_work = {};
  return _URC_CONTINUE_UNWIND;
}

}  // namespace tfmemtrace::tensorflow
