// The TFMEMTRACE_* variables, read once at start-up.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tfmemtrace {

struct Settings {
  std::string directory;  // Absolute, so that the job may change its own.
  std::string starting_directory;
  std::string run;
  std::optional<uint64_t> sample_interval;  // None: adaptive.
  uint64_t max_trace_bytes = uint64_t{1} << 30;
  bool tensorflow = true;
  bool cupti = false;
  bool quiet = false;  // `tfmemtrace run` reports by itself, so the line at exit is not needed.
};

// Reads the environment, and passes the run and its folder on to child processes. A bad value
// gets one line on stderr, and its default.
void LoadSettings();

// The defaults until LoadSettings has run. Never destroyed.
const Settings& GetSettings();

}  // namespace tfmemtrace
