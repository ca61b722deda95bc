// The subcommands, one file each.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace tfmemtrace::cli {

Command ExplainCommand();

// In the order of --help.
inline std::vector<Command> AllCommands() { return {ExplainCommand()}; }

}  // namespace tfmemtrace::cli
