// tfmemtrace doctor: what can be captured in this environment, and why not the rest.
#include <csignal>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/common/log.h"
#include "tools/doctor/render.h"

namespace tfmemtrace::cli {
namespace {

bool WasInterrupted(const doctor::Probe& probe) {
  return probe.end.status == 128 + SIGINT || probe.end.status == 128 + SIGTERM;
}

int Doctor(const std::string& python) {
  const doctor::Probe basics = doctor::RunProbe(python, doctor::Part::kBasics);
  if (!basics.end.started) return kExitBadInput;
  if (WasInterrupted(basics)) return basics.end.status;
  LogInfo("trying TensorFlow, which takes a few seconds");
  const doctor::Probe tensorflow = doctor::RunProbe(python, doctor::Part::kTensorFlow);
  if (WasInterrupted(tensorflow)) return tensorflow.end.status;
  WriteResult(doctor::Render(basics, tensorflow, Terminal::ForStdout()));
  return kExitDone;
}

}  // namespace

Command DoctorCommand() {
  const auto python = std::make_shared<std::string>("python3");
  return {.name = "doctor",
          .summary = "Says what can be captured in this environment, and why not the rest",
          .example = "tfmemtrace doctor --python .venv/bin/python",
          .options = {{"--python", "EXE", "The interpreter that runs your job. Default: python3",
                       python.get()}},
          .run = [python] { return Doctor(*python); }};
}

}  // namespace tfmemtrace::cli
