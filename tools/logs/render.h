// What `tfmemtrace explain` prints.
#pragma once

#include <string>

#include "tools/common/terminal.h"
#include "tools/logs/events.h"

namespace tfmemtrace::logs {

std::string RenderText(const Events& events, const Terminal& terminal);
std::string RenderJson(const Events& events);

}  // namespace tfmemtrace::logs
