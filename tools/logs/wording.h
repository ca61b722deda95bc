// Phrases that the descriptions of several events share.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace tfmemtrace::logs {

inline constexpr const char* kTraceCommand = "tfmemtrace run -- python train.py";

// "1 free", "2 frees"
inline std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

inline std::string Percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share > 0 && share < 0.01 ? 2 : 0);
}

inline void AddToList(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

}  // namespace tfmemtrace::logs
