// The TFMEMTRACE_* variables, read once at start-up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tfmemtrace {

// The sample interval at which every block is recorded, even an empty one.
inline constexpr uint64_t kExactInterval = 0;

struct Settings {
  std::string directory;  // Absolute, so that the job may change its own.
  std::string starting_directory;
  std::string run;
  std::optional<uint64_t> sample_interval;  // None: adaptive.
  uint64_t max_trace_bytes = uint64_t{1} << 30;
  int first_process = 0;  // The pid of the ancestor that loaded the library first, or our own.
  bool python = true;
  bool tensorflow = true;
  bool cupti = false;
  bool keepers = true;
  bool walk_always = false;  // For tests: walks as often and as far as it can.
  bool quiet = false;  // `tfmemtrace run` reports by itself, so the line at exit is not needed.
};

// Reads the environment, and passes the run and its folder on to child processes. A bad value
// gets one line on stderr, and its default.
void LoadSettings();

// Instead, for `tfmemtrace attach`: reads AttachRequest::variables. The job's environment and its
// stderr are left alone from then on.
void LoadGivenSettings(const char* variables);

// For a fault of the set-up, which every child would find again and print into output that the job
// may be reading. At start-up only. Returns whether it printed.
bool WarnOncePerRun(std::string_view message);

// The defaults until LoadSettings has run. Never destroyed.
const Settings& GetSettings();

bool IsFirstProcess();

}  // namespace tfmemtrace
