// An analysis in each format.
#pragma once

#include <string>

#include "tools/analysis/analysis.h"
#include "tools/common/terminal.h"
#include "tools/report/options.h"

namespace tfmemtrace::report {

std::string RenderText(const Analysis& analysis, const Options& options, const Terminal& terminal);

std::string RenderJson(const Analysis& analysis, const Options& options);

// Under 5 MB, whatever the traces.
std::string RenderHtml(const Analysis& analysis, const Options& options);

}  // namespace tfmemtrace::report
