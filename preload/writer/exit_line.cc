// A process leaves the line to its parent, or to the run's first process, if that has a trace. If
// neither has, as under a shell script, the first to create a marker file prints it. The run's
// first process removes the marker as it ends.
#include "preload/writer/exit_line.h"

#include <fcntl.h>
#include <unistd.h>

#include "preload/base/log.h"
#include "preload/base/settings.h"
#include "preload/base/shell_quote.h"
#include "preload/base/system_calls.h"
#include "preload/writer/trace_file.h"

namespace tfmemtrace {
namespace {

constinit const std::string* g_marker = nullptr;

std::string TraceOf(pid_t process) {
  return TraceFile::PathFor(GetSettings().directory, GetSettings().run, process);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsOursToPrint() {
  if (IsFirstProcess()) return !Exists(*g_marker);
  return !Exists(TraceOf(GetSettings().first_process)) && !Exists(TraceOf(getppid())) &&
         mknod(g_marker->c_str(), S_IFREG | 0600, 0) == 0;
}

}  // namespace

void PrepareExitLine() {
  if (GetSettings().quiet) return;
  g_marker = new std::string(TraceOf(GetSettings().first_process) + ".announced");
}

std::string ClaimExitLine() {
  if (g_marker == nullptr || !HadRunsStderr() || !IsOursToPrint()) return {};
  return "trace written. Next: tfmemtrace report " + ShellQuote(GetSettings().directory);
}

void CleanUpExitLine() {
  const ErrnoGuard errno_guard;
  if (g_marker != nullptr && IsFirstProcess()) unlinkat(AT_FDCWD, g_marker->c_str(), 0);
}

}  // namespace tfmemtrace
