// The messages that we know, found by their fixed words wherever they are in a line.
#pragma once

#include <optional>
#include <string_view>

#include "tools/logs/cursor.h"
#include "tools/logs/events.h"

namespace tfmemtrace::logs {

enum class Kind {
  // Failures.
  kBfcFailure,
  kNotAFailure,
  kAsyncFailure,
  kCudaMallocFailure,
  kShortFailure,
  kTensorError,
  kXlaError,
  kPlainError,
  kErrorOp,
  kErrorNode,
  kDriverRefusal,
  // The parts of a dump, in the order that they come.
  kBin,
  kWantedBin,
  kRegion,
  kUsedChunk,
  kFreeChunk,
  kSummary,
  kChunkGroup,
  kChunkTotal,
  kPoolTotals,
  kRoundedPoolTotals,
  kDeviceMemory,
  kLimit,
  kInUse,
  kMaxInUse,
  kLargestFree,
  kAsyncLine,
  kAsyncReserved,
  kPicture,
  // Single allocations.
  kLogMemory,
  kBfcAllocate,
  kBfcFree,
  kBfcExtend,
  kBfcPoolSize,
  kShortAllocate,
  kShortUsage,
  // The rest.
  kPoolReport,
  kPoolRaise,
  kLargeAllocation,
  kKernelKill,
  kSlurmKill,
  kContainerKill,
};

struct Message {
  Kind kind;
  std::string_view before;  // The line up to the fixed words, or the end of that if it is long.
                            // For kPicture, the picture.
  Cursor after;
  const Origin& origin;

  std::string_view WordBefore() const;
};

// The next message in `line` from `position` on, which it moves past the message's fixed words.
std::optional<Message> NextMessage(std::string_view line, size_t& position, const Origin& origin);

}  // namespace tfmemtrace::logs
