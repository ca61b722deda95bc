// Names a code object by its content, and describes the frames that run it.
#pragma once

#include <cstdint>

#include "preload/base/hash.h"

namespace tfmemtrace::python {

// Lets CodeId remember its answers, by hooking the death of code objects. `also` runs at each
// death, with the GIL held.
void WatchCodeObjects(void (*also)());
void UnwatchCodeObjects();

// A hash of the code's file, name and lines. So a new object at an old address gets a new id, and
// an eval that is repeated keeps its own. 0 once Python is finalising.
Id CodeId(uintptr_t code);

// The id of importlib's inner functions, which no hash equals. Stacks leave them out, as Python's
// tracebacks do: they would be most of a trace's frames.
inline constexpr Id kImportDetail = 2;

// Whether the code is the top module of TensorFlow or of a library like it. Such an id is even.
constexpr bool ImportsFramework(Id code) {
  return code != 0 && code != kImportDetail && code % 2 == 0;
}

// A counter for caches that are keyed by the address of code. It rises when a code object is freed,
// as its address may be reused, and after a fork, as the new trace has no definitions.
uint64_t CodeEpoch();
void StartCodeEpoch();

// Defines a frame that is at byte `offset` of the code's instructions.
void DefineCodeFrame(Id id, Id caller, uintptr_t code, int64_t offset);

}  // namespace tfmemtrace::python
