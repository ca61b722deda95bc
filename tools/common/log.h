// Messages on stderr, one line each. Control characters in them are made harmless.
#pragma once

#include <string_view>

namespace tfmemtrace {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);
void LogError(std::string_view message);

}  // namespace tfmemtrace
