#include "tools/store/files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "proto/framing.h"
#include "proto/reader.h"
#include "tools/common/environment.h"
#include "tools/common/error.h"
#include "tools/common/installation.h"
#include "tools/common/log.h"
#include "tools/common/progress.h"
#include "tools/trace/builder.h"

namespace tfmemtrace {
namespace {

namespace fs = std::filesystem;

// A running job writes several times a second.
constexpr std::chrono::seconds kFresh(3);

[[noreturn]] void Refuse(const std::string& path, std::string_view why) {
  throw InputError(fmt::format("cannot read {}: {}", path, why));
}

std::ifstream Open(const std::string& path) {
  std::error_code error;
  // Opening a pipe would wait for ever.
  if (!fs::is_regular_file(path, error)) Refuse(path, error ? error.message() : "it is not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) Refuse(path, std::strerror(errno));
  return file;
}

// The inode and its time of birth, as the number of a removed file is soon given to another.
using FileIdentity = std::tuple<uint64_t, int64_t, uint32_t>;

std::optional<FileIdentity> IdentityOf(const std::string& path) {
  struct statx status = {};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_INO | STATX_BTIME, &status) != 0) return std::nullopt;
  return FileIdentity(status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

template <typename Body>
auto Reading(const std::string& path, const Body& body) {
  try {
    return body();
  } catch (const proto::FormatError& error) {
    Refuse(path, error.what());
  }
}

TraceFile Peek(const std::string& path) {
  std::ifstream file = Open(path);
  proto::Chunk chunk;
  Reading(path, [&] { proto::Reader(file).Next(chunk); });
  TraceFile trace{path, ToProcessInfo(chunk.process())};
  // Or an older run would be read in place of one that has lost its first chunk.
  if (struct stat status = {}; !chunk.has_process() && stat(path.c_str(), &status) == 0) {
    trace.process.start = status.st_mtime;
  }
  return trace;
}

std::vector<fs::path> PathsWithin(const fs::path& folder, int depth, std::error_code& error) {
  std::vector<fs::path> paths;
  std::vector<fs::path> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    if (entry.path().extension() == framing::kExtension) {
      paths.push_back(entry.path());
    } else if (std::error_code ignored; depth > 0 && entry.is_directory(ignored)) {
      folders.push_back(entry.path());
    }
  }
  if (!paths.empty()) return paths;
  for (const fs::path& inner : folders) {
    std::error_code ignored;
    std::ranges::move(PathsWithin(inner, depth - 1, ignored), std::back_inserter(paths));
  }
  return paths;
}

std::vector<TraceFile> List(const std::string& folder, std::vector<std::string>& problems) {
  std::vector<TraceFile> traces;
  std::error_code error;
  for (const fs::path& path : TracePaths(folder, error)) {
    try {
      traces.push_back(Peek(path));
    } catch (const InputError& problem) {
      problems.emplace_back(problem.what());
    }
  }
  if (error) problems.push_back(fmt::format("cannot read {}: {}", folder, error.message()));
  // An exec can come within the millisecond. Its trace has the longer name.
  std::ranges::sort(traces, {}, [](const TraceFile& trace) {
    return std::tuple(trace.process.start, trace.path.size(), std::string_view(trace.path));
  });
  return traces;
}

std::vector<std::string> LatestRun(const std::string& folder) {
  std::vector<std::string> problems;
  const std::vector<TraceFile> traces = List(folder, problems);
  if (traces.empty()) {
    if (!problems.empty()) throw InputError(problems.front());
    throw InputError(
        fmt::format("there are no traces in {}; a job writes them when it is started with "
                    "'tfmemtrace run' or LD_PRELOAD",
                    folder));
  }
  for (const std::string& problem : problems) LogWarning(problem);
  std::vector<std::string> paths;
  std::set<std::string> others;
  const TraceFile& latest = traces.back();
  const std::string run = latest.process.run.empty() ? NamedRun(latest.path) : latest.process.run;
  for (const TraceFile& trace : traces) {
    const bool by_name = trace.process.run.empty() || latest.process.run.empty();
    if (by_name ? NamedRun(trace.path) == NamedRun(latest.path) : trace.process.run == run) {
      paths.push_back(trace.path);
    } else if (!trace.process.run.empty()) {
      others.insert(trace.process.run);
    }
  }
  if (!others.empty()) {
    LogInfo(fmt::format("reading run {}, the latest of {} in {}", run, others.size() + 1, folder));
  }
  return paths;
}

// A process that is stopped, or whose disk has stalled, writes nothing and is not dead.
bool WriterHasItOpen(const Trace& trace) try {
  for (const fs::directory_entry& task :
       fs::directory_iterator(fmt::format("/proc/{}/task", trace.process.pid))) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    if (name != "tfmemtrace") continue;
    for (const fs::directory_entry& file : fs::directory_iterator(task.path() / "fd")) {
      if (std::error_code error; fs::equivalent(file, trace.path, error)) return true;
    }
  }
  return false;
} catch (const fs::filesystem_error&) {
  return false;
}

bool IsRunning(const Trace& trace) {
  if (trace.process.host == HostName() && WriterHasItOpen(trace)) return true;
  std::error_code error;
  const fs::file_time_type written = fs::last_write_time(trace.path, error);
  if (error || fs::file_time_type::clock::now() - written > kFresh) return false;
  if (trace.process.host == HostName()) return IsAlive(trace.process.pid);
  // A copy is fresh too, so the trace's own clock has to agree.
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  return !trace.points.empty() &&
         now.count() - trace.process.start - trace.points.back().time < kFresh.count();
}

Trace Complete(TraceBuilder builder, const std::string& path) {
  Trace trace = std::move(builder).Finish();
  trace.path = path;
  if (trace.ending == Ending::kDied && IsRunning(trace)) trace.ending = Ending::kRunning;
  return trace;
}

}  // namespace

std::vector<fs::path> TracePaths(const std::string& folder, std::error_code& error) {
  constexpr int kDeepest = 2;  // As in FOLDER/node3/tfmemtrace-traces.
  return PathsWithin(folder, kDeepest, error);
}

std::string NamedRun(const std::string& path) {
  const std::string name = fs::path(path).filename();
  return name.substr(0, name.find('.'));
}

bool IsAlive(uint32_t pid) {
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/status", pid)), status, '\0');
  // A process whose main thread has left shows as a zombie too.
  return !status.empty() && (status.find("\nState:\tZ") == std::string::npos ||
                             status.find("\nThreads:\t1\n") == std::string::npos);
}

std::string TraceFolder() {
  const std::string folder = Variable("TFMEMTRACE_DIR");
  return folder.empty() ? kDefaultTraceFolder : folder;
}

TraceFile PeekTrace(const std::string& path) { return Peek(path); }

std::vector<TraceFile> ListTraces(const std::string& folder) {
  std::vector<std::string> problems;
  std::vector<TraceFile> traces = List(folder, problems);
  for (const std::string& problem : problems) LogWarning(problem);
  return traces;
}

std::vector<std::string> FindTraces(std::vector<std::string> paths) {
  if (paths.empty()) paths = {TraceFolder()};
  std::vector<std::string> found;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    std::error_code error;
    for (const std::string& file :
         fs::is_directory(path, error) ? LatestRun(path) : std::vector{Peek(path).path}) {
      if (seen.insert(fs::canonical(file, error)).second) found.push_back(file);
    }
  }
  return found;
}

struct TraceLoader::State {
  State(const std::string& path, TimeRange range)
      : path(path),
        range(range),
        identity(IdentityOf(path)),
        file(Open(path)),
        reader(file),
        builder(range) {
    file.close();
  }

  std::string path;
  TimeRange range;
  std::optional<FileIdentity> identity;
  std::ifstream file;  // Open only while it is read: a job can have thousands of traces.
  proto::Reader reader;
  TraceBuilder builder;
};

TraceLoader::TraceLoader(const std::string& path, TimeRange range)
    : state_(Reading(path, [&] { return std::make_unique<State>(path, range); })) {}

TraceLoader::~TraceLoader() = default;

void TraceLoader::ReadMore(const std::function<void(uint64_t)>& progress) {
  for (;;) {
    state_->file.open(state_->path, std::ios::binary);
    const auto identity = IdentityOf(state_->path);
    if (!identity || identity == state_->identity) break;
    // At the size cap, the writer puts a compacted file in the old one's place.
    state_ =
        Reading(state_->path, [&] { return std::make_unique<State>(state_->path, state_->range); });
  }
  state_->file.setstate(std::ios::failbit);  // Makes the reader seek.
  Reading(state_->path, [&] {
    for (proto::Chunk chunk; state_->reader.Next(chunk);) {
      state_->builder.Add(chunk, state_->reader);
      if (progress) progress(state_->reader.position());
    }
  });
  state_->file.close();
}

const System& TraceLoader::system() const { return state_->builder.system(); }

Trace TraceLoader::Snapshot() const { return Complete(state_->builder, state_->path); }

Trace TraceLoader::Finish() && { return Complete(std::move(state_->builder), state_->path); }

Trace LoadTrace(const std::string& path, TimeRange range) {
  TraceLoader loader(path, range);
  std::error_code error;
  Progress progress("reading " + path, fs::file_size(path, error));
  loader.ReadMore([&](uint64_t done) { progress.Update(done); });
  return std::move(loader).Finish();
}

}  // namespace tfmemtrace
