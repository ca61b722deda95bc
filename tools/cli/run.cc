// tfmemtrace run: traces a command, then packs and reports.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <memory>
#include <random>

#include "tools/analysis/pack.h"
#include "tools/analysis/trace/files.h"
#include "tools/cli/commands.h"
#include "tools/cli/output.h"
#include "tools/common/child.h"
#include "tools/common/error.h"
#include "tools/common/installation.h"
#include "tools/common/log.h"
#include "tools/common/text.h"
#include "tools/common/units.h"

namespace tfmemtrace::cli {
namespace {

struct RunOptions {
  std::vector<std::string> command;
  std::string folder;
  std::string sample;
  bool cupti = false;
  ReportOutput output;
};

bool IsSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

void CheckSample(const std::string& sample) {
  if (sample == "exact" || sample == "adaptive") return;
  if (const double bytes = ParseBytes(sample); bytes < 1 || bytes > kGiB) {
    throw InputError("--sample takes a size up to 1GiB, such as 256K, or exact");
  }
}

// A job that runs for days should not find out at its end that the report has nowhere to go.
void CheckWritable(const std::string& file) {
  if (file.empty() || file == "-") return;
  CheckIsNoTrace(file);
  const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
  // With its slash, a folder's name does not pass for that of a file.
  const std::filesystem::path target =
      access(file.c_str(), F_OK) == 0 ? file : (folder / "").string();
  if (access(target.c_str(), W_OK) != 0 || std::filesystem::is_directory(file)) {
    throw InputError("cannot write " + file);
  }
}

Environment EnvironmentFor(const RunOptions& options) {
  Environment environment = PreloadEnvironment();
  environment["TFMEMTRACE_DIR"] = options.folder;
  environment["_TFMEMTRACE_QUIET"] = "1";
  if (!options.sample.empty()) environment["TFMEMTRACE_SAMPLE"] = options.sample;
  if (options.cupti) environment["TFMEMTRACE_CUPTI"] = "1";
  // Under a scheduler the preload derives an id that all ranks share.
  if (IsSet("TFMEMTRACE_RUN")) {
    environment["TFMEMTRACE_RUN"] = std::getenv("TFMEMTRACE_RUN");
  } else if (!IsSet("SLURM_JOB_ID") && !IsSet("OMPI_COMM_WORLD_SIZE")) {
    environment["TFMEMTRACE_RUN"] = fmt::format("{:08x}", std::random_device()());
  }
  return environment;
}

std::vector<Trace> LoadOwnTraces(const std::string& folder, const Environment& environment,
                                 double start) {
  if (!std::filesystem::is_directory(folder)) return {};
  std::vector<TraceFile> files = ListTraces(folder);
  std::erase_if(files, [&](const TraceFile& file) { return file.process.start < start; });
  if (files.empty()) return {};
  const auto chosen = environment.find("TFMEMTRACE_RUN");
  const std::string run = chosen != environment.end() ? chosen->second : files.back().process.run;
  std::vector<Trace> traces;
  for (const TraceFile& file : files) {
    try {
      if (file.process.run == run) traces.push_back(LoadTrace(file.path));
    } catch (const InputError& error) {
      LogWarning(error.what());
    }
  }
  return traces;
}

void PackAndReport(std::vector<Trace> traces, const RunOptions& options) {
  if (traces.empty()) {
    return LogWarning(
        "no trace was written: the command never held much memory, or is statically linked");
  }
  for (const Trace& trace : traces) {
    // Other hosts pack their own, against their own libraries.
    if (trace.ending == Ending::kRunning || trace.process.host != HostName()) continue;
    try {
      Pack(trace);
    } catch (const InputError& error) {
      LogWarning(error.what());
    }
  }
  options.output.Write(Analyze(std::move(traces), {}));
  LogInfo("to see more: tfmemtrace report " + ShellQuote(options.folder) + " --help");
}

int Run(RunOptions& options) {
  if (!options.sample.empty()) CheckSample(options.sample);
  CheckWritable(options.output.file);
  if (options.folder.empty()) options.folder = TraceFolder();
  const Environment environment = EnvironmentFor(options);
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const ChildEnd end = RunChild(options.command, environment);
  if (!end.started) return end.status;
  // From here on, nothing may cost the caller the job's own exit status.
  for (const int signal : {SIGPIPE, SIGXFSZ}) std::signal(signal, SIG_IGN);
  try {
    PackAndReport(LoadOwnTraces(options.folder, environment, now.count() - 0.05), options);
  } catch (const std::exception& error) {
    LogError(error.what());
  }
  return end.status;
}

}  // namespace

Command RunCommand() {
  const auto options = std::make_shared<RunOptions>();
  std::vector<Option> list = {
      {"--dir", "FOLDER", "Where traces go. Default: tfmemtrace-traces", &options->folder},
      {"--sample", "SIZE", "Mean bytes between samples, or exact. Default: adaptive",
       &options->sample},
      {"--cupti", "", "Also see the CUDA calls that a preload cannot", &options->cupti}};
  std::ranges::move(options->output.Options(), std::back_inserter(list));
  list.push_back({"COMMAND", "", "The job and its arguments", &options->command, {}, true});
  return {.name = "run",
          .summary = "Traces a command, and reports when it ends",
          .example = "tfmemtrace run -- python train.py --epochs 3",
          .options = list,
          .run = [options] { return Run(*options); },
          .takes_command = true};
}

}  // namespace tfmemtrace::cli
