#include "preload/base/settings.h"

#include <strings.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "preload/base/hash.h"
#include "preload/base/log.h"
#include "preload/base/next.h"
#include "preload/base/size.h"
#include "preload/base/system_calls.h"

namespace tfmemtrace {
namespace {

constexpr uint64_t kLargestInterval = uint64_t{1} << 30;
constexpr uint64_t kSmallestTrace = 4096;
constexpr const char* kFirstProcess = "_TFMEMTRACE_FIRST";
constexpr const char* kWarned = "_TFMEMTRACE_WARNED";

// bash defines its own getenv and setenv, which do not work before its main.
constinit Next<char*(const char*)> g_getenv("getenv");
constinit Next<int(const char*, const char*, int)> g_setenv("setenv");

constinit Settings* g_settings = nullptr;
constinit bool g_parent_warned = false;

constinit const char* g_given = nullptr;  // While LoadGivenSettings runs.

std::string Variable(const char* name) {
  if (g_given == nullptr) {
    const char* value = g_getenv.Get()(name);
    return value != nullptr ? value : "";
  }
  const std::string prefix = std::string(name) + "=";
  for (std::string_view entry = g_given; !entry.empty(); entry = entry.data() + entry.size() + 1) {
    if (entry.starts_with(prefix)) return std::string(entry.substr(prefix.size()));
  }
  return "";
}

void Reject(const char* name, std::string_view wanted) {
  WarnOncePerRun(std::string("ignoring ") + name + "=" + Variable(name) + ": expected " +
                 std::string(wanted));
}

std::optional<uint64_t> SizeBetween(const std::string& text, uint64_t least, uint64_t most) {
  const std::optional<double> size = ParseSize(text);
  if (!size || *size < static_cast<double>(least) || *size > static_cast<double>(most))
    return std::nullopt;
  return static_cast<uint64_t>(*size);
}

void ReadSwitch(const char* name, bool& value) {
  const std::string text = Variable(name);
  if (text == "0" || text == "1") {
    value = text == "1";
  } else if (!text.empty()) {
    Reject(name, "0 or 1");
  }
}

std::optional<uint64_t> ReadInterval() {
  const std::string text = Variable("TFMEMTRACE_SAMPLE");
  if (text.empty() || strcasecmp(text.c_str(), "adaptive") == 0) return std::nullopt;
  if (strcasecmp(text.c_str(), "exact") == 0) return kExactInterval;
  const std::optional<uint64_t> interval = SizeBetween(text, 1, kLargestInterval);
  if (!interval) Reject("TFMEMTRACE_SAMPLE", "a size up to 1GiB, such as 256K, or exact");
  return interval;
}

void ReadTraceCap(uint64_t& bytes) {
  const std::string text = Variable("TFMEMTRACE_MAX_SIZE");
  if (const auto size = SizeBetween(text, kSmallestTrace, INT64_MAX)) {
    bytes = *size;
  } else if (!text.empty()) {
    Reject("TFMEMTRACE_MAX_SIZE", "a size of at least 4K, such as 500MiB");
  }
}

std::string ReadDirectory(const std::string& here) {
  std::string directory = Variable("TFMEMTRACE_DIR");
  if (directory.empty()) directory = "tfmemtrace-traces";
  return directory.starts_with('/') || here.empty() ? directory : here + "/" + directory;
}

// The ranks of one launch share an id. Slurm's job id is used only for jobs of several tasks, as it
// would also join the separate runs of an interactive allocation.
std::string SchedulersRun() {
  if (std::atoi(Variable("OMPI_COMM_WORLD_SIZE").c_str()) > 1) {
    for (const char* name : {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}) {
      if (!Variable(name).empty()) return "mpi-" + Variable(name);
    }
  }
  const std::string job = Variable("SLURM_JOB_ID");
  const bool several =
      std::atoi(Variable("SLURM_NTASKS").c_str()) > 1 || !Variable("TF_CONFIG").empty();
  return !job.empty() && several ? "slurm-" + job : "";
}

std::string ReadRun() {
  std::string run = Variable("TFMEMTRACE_RUN");
  if (run.empty()) run = SchedulersRun();
  if (!run.empty()) return run;
  std::array<char, 16> text;
  const Id random = Mix(ClockMicroseconds(CLOCK_REALTIME), getpid());
  std::snprintf(text.data(), text.size(), "%08x", static_cast<uint32_t>(random >> 32));
  return text.data();
}

// The first process of a run tells the others its pid, and which file is the job's log.
void MeetFirstProcess(int& pid) {
  FileIdentity log = StderrIdentity();
  if (std::sscanf(Variable(kFirstProcess).c_str(), "%d:%lu:%lu", &pid, &log.device, &log.inode) !=
      3) {
    pid = getpid();
    std::array<char, 64> text;
    std::snprintf(text.data(), text.size(), "%d:%lu:%lu", pid, log.device, log.inode);
    g_setenv.Get()(kFirstProcess, text.data(), 1);
  }
  LogOnlyTo(log);
}

// Earlier settings are left as they are, for whoever is still reading them.
void ReadSettings(int first_process) {
  Settings& settings = *new Settings{.first_process = first_process};
  if (std::array<char, PATH_MAX> here; getcwd(here.data(), here.size()) != nullptr) {
    settings.starting_directory = here.data();
  }
  settings.directory = ReadDirectory(settings.starting_directory);
  settings.run = ReadRun();
  settings.sample_interval = ReadInterval();
  ReadTraceCap(settings.max_trace_bytes);
  ReadSwitch("TFMEMTRACE_PYTHON", settings.python);
  ReadSwitch("TFMEMTRACE_TENSORFLOW", settings.tensorflow);
  ReadSwitch("TFMEMTRACE_CUPTI", settings.cupti);
  ReadSwitch("TFMEMTRACE_KEEPERS", settings.keepers);
  ReadSwitch("_TFMEMTRACE_WALK_ALWAYS", settings.walk_always);
  settings.quiet = !Variable("_TFMEMTRACE_QUIET").empty();
  __atomic_store_n(&g_settings, &settings, __ATOMIC_RELEASE);
}

}  // namespace

void LoadSettings() {
  int first_process = 0;
  MeetFirstProcess(first_process);
  g_parent_warned = !Variable(kWarned).empty();
  ReadSettings(first_process);
  g_setenv.Get()("TFMEMTRACE_DIR", g_settings->directory.c_str(), 1);
  g_setenv.Get()("TFMEMTRACE_RUN", g_settings->run.c_str(), 1);
}

void LoadGivenSettings(const char* variables) {
  LogOnlyTo({});
  g_parent_warned = true;
  g_given = variables;
  ReadSettings(getpid());
  g_given = nullptr;
}

bool WarnOncePerRun(std::string_view message) {
  if (g_parent_warned) return false;
  Log(message);
  g_setenv.Get()(kWarned, "1", 1);
  return true;
}

const Settings& GetSettings() {
  if (g_settings == nullptr) g_settings = new Settings;  // Only before a second thread exists.
  return *g_settings;
}

bool IsFirstProcess() { return getpid() == GetSettings().first_process; }

}  // namespace tfmemtrace
