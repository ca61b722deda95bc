// Empties Python's free list of key tables, which are two thirds of a small dict's bytes.
// It does nothing on 3.9, which hides the list.
#pragma once

namespace tfmemtrace::python {

// Call once, after FindInterpreter has succeeded.
void BindSpareKeys();

// Call with the GIL held, after a dict has died.
void FreeSpareKeys();

}  // namespace tfmemtrace::python
