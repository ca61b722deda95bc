// Phrases that the descriptions of several events share.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace tfmemtrace::logs {

inline constexpr const char* kTraceCommand = "tfmemtrace run -- python train.py";

inline std::string Percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.01 ? 2 : 0);
}

inline void AddToList(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

}  // namespace tfmemtrace::logs
