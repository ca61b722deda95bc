// The page that `tfmemtrace doctor` prints.
#pragma once

#include <string>

#include "tools/common/terminal.h"
#include "tools/doctor/probe.h"

namespace tfmemtrace::doctor {

std::string Render(const Probe& basics, const Probe& tensorflow, const Terminal& terminal);

}  // namespace tfmemtrace::doctor
