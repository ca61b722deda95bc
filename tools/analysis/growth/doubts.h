// Reasons to doubt that a rise is a leak. Each becomes a label on the finding. A strong one makes
// it a suspect, so that the verdict is inconclusive; none makes the verdict steady.
#pragma once

#include <optional>
#include <string>

#include "tools/analysis/growth/history.h"
#include "tools/analysis/model/finding.h"

namespace tfmemtrace {

// Nothing, for a suspect that is too small to matter.
std::optional<Finding> WithDoubts(Finding finding, const Judgement& judgement);

// A total that rises, and that no finding explains.
Finding SuspectTotal(const Process& process, const Owner& total, const Judgement& judgement,
                     std::string title);

}  // namespace tfmemtrace
