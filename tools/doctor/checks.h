// Says, from the probes, what is captured, and why not the rest.
#pragma once

#include <string>
#include <vector>

#include "tools/doctor/probe.h"

namespace tfmemtrace::doctor {

enum class State { kCaptured, kMissing, kUntried };

struct Check {
  std::string_view capability;
  State state = State::kCaptured;
  std::string why;
  std::string fix;
};

// In the order of kCapabilities. TensorFlow's hooks are one check if none of them could run.
std::vector<Check> Examine(const Probe& basics, const Probe& tensorflow);

}  // namespace tfmemtrace::doctor
