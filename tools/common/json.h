// What the JSON of all commands has in common.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace tfmemtrace {

using Json = nlohmann::ordered_json;

inline constexpr int kSchemaVersion = 1;

inline Json OrNull(std::string_view text) { return text.empty() ? Json() : Json(text); }

template <typename Value>
Json OrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// Bytes that are not UTF-8 become U+FFFD, and all beyond ASCII is escaped.
inline std::string DumpJson(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace tfmemtrace
