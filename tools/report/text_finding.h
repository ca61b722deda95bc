// One finding, laid out for a terminal.
#pragma once

#include <string>

#include "tools/analysis/analysis.h"
#include "tools/common/terminal.h"
#include "tools/report/options.h"
#include "tools/report/text_layout.h"

namespace tfmemtrace::report {

std::string RenderFinding(const Analysis& analysis, size_t index, const Options& options,
                          const Terminal& terminal);

}  // namespace tfmemtrace::report
