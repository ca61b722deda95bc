// tfmemtrace report: the findings.
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/report_output.h"
#include "tools/cli/selection.h"

namespace tfmemtrace::cli {

Command ReportCommand() {
  const auto selection = std::make_shared<Selection>();
  const auto output = std::make_shared<ReportOutput>();
  return {.name = "report",
          .summary = "Says what is growing, why, and how to fix it",
          .example = "tfmemtrace report tfmemtrace-traces --from 10min --peak",
          .options = selection->Options(output->Options()),
          .run = [selection, output] {
            output->Write(selection->Analyze());
            return kExitDone;
          }};
}

}  // namespace tfmemtrace::cli
