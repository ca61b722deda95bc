// What the rest of the preload needs from CPython.
#pragma once

#include <string_view>

#include "preload/base/hash.h"
#include "preload/base/loaded_code.h"

namespace tfmemtrace::python {

// A stack has a frame of this function for each import that is under way.
inline constexpr std::string_view kImportFunction = "_find_and_load";

// Whether there is an interpreter that we can read. Runs in the library's constructor, under a
// Suspension. `on_code_freed` will run whenever a code object is destroyed, with the GIL held.
bool Initialize(void (*on_code_freed)());

// Before Initialize, from a thread without the GIL: whether keepers::Gil can be used.
bool PrepareGil();

bool IsFound();  // By either of those two.

// With the GIL. Takes out the hooks of Initialize, which may be called again.
void Unhook();

// Instead of Initialize: says why the trace has no Python stacks, if the process has a Python.
void NoteLeftAlone();

// Runs in the child of a fork, whose trace starts empty.
void AfterFork();

// Defines the calling thread's Python stack and returns its innermost frame, or 0 if it has none.
// Safe inside malloc: no GIL, reference count, lock or allocation.
Id CaptureStack();

// TensorFlow's import alone has a million different stacks, and none of the user's code. So a stack
// within a framework's import ends at its top module.
struct EventStack {
  Id id = 0;
  bool in_framework_import = false;
};

// As CaptureStack, for an id that goes straight into an event. A compacted trace may drop its
// frames.
EventStack CaptureStackForEvent();

// Whether the calling thread is inside such an import. It defines nothing.
bool IsInFrameworkImport();

// False only for a stack that CaptureStack has never returned.
bool MayBeHeld(Id stack);

// With ForgetDefinitions, has each stack defined again when it is next captured.
void ForgetStacks();

// The native function that runs bytecode. Empty if it is unknown.
const CodeRange& BytecodeLoop();

// Whether the interpreter knows the calling thread, even if that has no frame yet. Equally safe.
bool IsPythonThread();

// Whether the script has ended, and the interpreter is shutting down. Safe on any thread.
bool IsFinalizing();

}  // namespace tfmemtrace::python
