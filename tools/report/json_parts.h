// The pieces of JSON that several commands share. docs/report-json.md describes them.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "tools/analysis/finding.h"
#include "tools/report/options.h"

namespace tfmemtrace::report {

using Json = nlohmann::ordered_json;

inline constexpr int kSchemaVersion = 1;

// Bytes are whole numbers.
int64_t Whole(double bytes);

Json LocationJson(const Process& process, const std::optional<SourceLine>& location);
Json FindingJson(const Finding& finding, const Options& options);

// Bytes that are not UTF-8 become U+FFFD, and all beyond ASCII is escaped.
std::string Dump(const Json& json);

}  // namespace tfmemtrace::report
