// Where the calling thread is, and what it works for.
#pragma once

#include "preload/channel/context.h"
#include "preload/channel/events.h"
#include "preload/channel/thread_state.h"
#include "preload/python/python.h"
#include "preload/unwind/unwinder.h"

namespace tfmemtrace {

enum class Stacks { kBoth, kPythonIfAny };

inline Origin CaptureOrigin(MemoryId memory, NativeStack& stack, Stacks wanted = Stacks::kBoth) {
  const auto [python, in_framework_import] = python::CaptureStackForEvent();
  if (python == 0) {
    stack.Capture({});
  } else if (wanted == Stacks::kBoth) {
    // Python's frames stand for all that is beyond its loop. An import gets only the caller,
    // which spares the job ten megabytes of unwind tables. StartWriterIfWorthwhile needs that one.
    stack.Capture(in_framework_import ? CodeRange{.end = UINTPTR_MAX} : python::BytecodeLoop());
  }
  const ThreadContext context = g_tensorflow.thread_context();
  return {.python = python,
          .thread_origin = python::IsPythonThread() ? t_thread.origin : 0,
          .launch = context.launch,
          .op = context.op,
          .maker = context.stage,
          .memory = memory,
          .truncated = stack.truncated(),
          .in_framework_import = in_framework_import};
}

}  // namespace tfmemtrace
