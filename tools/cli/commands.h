// The subcommands, one file each.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace tfmemtrace::cli {

// In the order of --help.
inline std::vector<Command> AllCommands() { return {}; }

}  // namespace tfmemtrace::cli
