// What `diff` says of two runs.
#pragma once

#include <string>

#include "tools/analysis/diff.h"
#include "tools/common/terminal.h"

namespace tfmemtrace::report {

std::string RenderDiffText(const Analysis& before, const Analysis& after, const Diff& diff,
                           const Terminal& terminal);

std::string RenderDiffJson(const Analysis& before, const Analysis& after, const Diff& diff);

}  // namespace tfmemtrace::report
