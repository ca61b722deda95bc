// One frame of the live view: the verdict so far, the processes, and who holds their memory.
#pragma once

#include <string>

#include "tools/analysis/analysis.h"
#include "tools/common/terminal.h"

namespace tfmemtrace::report {

// With the `top` largest owners, or all for 0. Growing ones come first.
std::string RenderFrame(const Analysis& analysis, size_t top, const Terminal& terminal);

}  // namespace tfmemtrace::report
