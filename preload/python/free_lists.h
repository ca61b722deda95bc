// Makes dead dicts, lists and tuples go back to the allocator.
//
// Python keeps some for reuse. A line that leaks one takes it from that store without allocating,
// and the next line that needs a temporary allocates its replacement, and would get the blame.
#pragma once

namespace tfmemtrace::python {

// Call once, after FindInterpreter has succeeded and before Python starts.
void BypassFreeLists();

}  // namespace tfmemtrace::python
