// tfmemtrace lib-path: where the library is, for job scripts.
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/common/installation.h"
#include "tools/common/log.h"

namespace tfmemtrace::cli {
namespace {

int PrintPath() {
  const std::string path = LibraryPath();
  if (!FitsInPreloadList(path)) {
    LogWarning("LD_PRELOAD cannot take a path with a space or colon: link to it from another");
  }
  WriteResult(path + "\n");
  return kExitDone;
}

}  // namespace

Command LibPathCommand() {
  return {.name = "lib-path",
          .summary = "Prints the path of libtfmemtrace.so",
          .example = "LD_PRELOAD=$(tfmemtrace lib-path) python train.py",
          .run = PrintPath};
}

}  // namespace tfmemtrace::cli
