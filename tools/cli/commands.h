// The subcommands, one file each.
#pragma once

#include <vector>

#include "tools/cli/command.h"

namespace tfmemtrace::cli {

Command RunCommand();
Command ReportCommand();
Command WatchCommand();
Command DiffCommand();
Command CheckCommand();
Command ExportCommand();
Command ExplainCommand();
Command PackCommand();
Command DoctorCommand();
Command LibPathCommand();

// In the order of --help.
inline std::vector<Command> AllCommands() {
  return {
      RunCommand(),    ReportCommand(),  WatchCommand(), DiffCommand(),   CheckCommand(),
      ExportCommand(), ExplainCommand(), PackCommand(),  DoctorCommand(), LibPathCommand(),
  };
}

}  // namespace tfmemtrace::cli
