// The tensor that a ResourceExhaustedError names.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tools/logs/cursor.h"
#include "tools/logs/events.h"

namespace tfmemtrace::logs {

// Reads "... shape[32,224,224,3] and type float". Empty unless the whole shape is there.
std::optional<Tensor> ReadTensor(Cursor text);

// The bytes of one element; empty for strings and other types of no fixed size.
std::optional<uint64_t> ElementBytes(std::string_view type);

}  // namespace tfmemtrace::logs
