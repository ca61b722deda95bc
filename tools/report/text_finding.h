// One finding, laid out for a terminal.
#pragma once

#include <string>

#include "tools/analysis/analysis.h"
#include "tools/common/terminal.h"
#include "tools/report/options.h"

namespace tfmemtrace::report {

// The column in which a row's text starts.
inline constexpr size_t kLabelWidth = 14;

std::string RenderFinding(const Analysis& analysis, size_t index, const Options& options,
                          const Terminal& terminal);

}  // namespace tfmemtrace::report
