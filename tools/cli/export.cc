// tfmemtrace export: the analysis, for other tools.
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <memory>

#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/cli/selection.h"
#include "tools/common/error.h"
#include "tools/common/log.h"
#include "tools/export/formats.h"

namespace tfmemtrace::cli {
namespace {

struct ExportOptions {
  Selection selection;
  std::string format;
  std::string output;
  std::string view;
};

void CheckUsage(const ExportOptions& options) {
  const bool to_stdout = IsStdout(options.output);
  if (options.format == "pprof" && to_stdout && isatty(STDOUT_FILENO) != 0) {
    throw InputError("a profile is binary: give -o a file");
  }
  if (options.format != "tensorboard") return;
  if (to_stdout) throw InputError("TensorBoard reads a folder: give -o one");
  if (!options.view.empty()) throw InputError("--view is for pprof and folded stacks");
}

void WriteEvents(const Analysis& analysis, const std::filesystem::path& folder) {
  for (const auto& process : analysis.processes) {
    const exports::EventFile file = exports::RenderEvents(*process);
    const std::filesystem::path path = folder / file.path;
    std::error_code error;
    std::filesystem::create_directories(path.parent_path(), error);
    if (error) throw InputError(fmt::format("cannot write {}: {}", path.string(), error.message()));
    WriteResult(file.bytes, path);
  }
}

void WriteStacks(const Analysis& analysis, const ExportOptions& options) {
  View view = View::kEnd;
  if (options.view == "peak") view = View::kPeak;
  if (options.view == "growth") view = View::kGrowth;
  if (view == View::kGrowth && analysis.verdict != Verdict::kGrowing) {
    LogWarning(
        fmt::format("the export is empty, as the verdict is {}", VerdictName(analysis.verdict)));
  }
  WriteResult(options.format == "pprof" ? exports::RenderPprof(analysis, view)
                                        : exports::RenderFolded(analysis, view),
              options.output);
}

int Export(const ExportOptions& options) {
  CheckUsage(options);
  const Analysis analysis = options.selection.Analyze();
  for (const std::string& warning : analysis.warnings) LogWarning(warning);
  if (options.format == "tensorboard") {
    WriteEvents(analysis, options.output);
  } else {
    WriteStacks(analysis, options);
  }
  return kExitDone;
}

}  // namespace

Command ExportCommand() {
  const auto options = std::make_shared<ExportOptions>();
  const std::vector<Option> own = {
      {"--format", "FORMAT", "", &options->format, {"pprof", "tensorboard", "folded"}, true},
      {"-o,--output", "OUT", "A file, or a folder for TensorBoard. Default: stdout",
       &options->output},
      {"--view",
       "VIEW",
       "The bytes of each stack: live at the end (default), at the peak, or gained by growth",
       &options->view,
       {"end", "peak", "growth"}}};
  return {.name = "export",
          .summary = "Writes a profile for pprof, scalars for TensorBoard, or folded stacks",
          .example = "tfmemtrace export --format pprof --view growth -o heap.pb.gz",
          .options = options->selection.Options(own),
          .run = [options] { return Export(*options); }};
}

}  // namespace tfmemtrace::cli
