// What `check` says of a run.
#pragma once

#include <string>

#include "tools/analysis/budget.h"
#include "tools/common/terminal.h"

namespace tfmemtrace::report {

std::string RenderCheckText(const Analysis& analysis, const Audit& audit, const Terminal& terminal);

std::string RenderCheckJson(const Analysis& analysis, const Audit& audit);

}  // namespace tfmemtrace::report
