#include "tools/logs/message.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace tfmemtrace::logs {
namespace {

using enum Kind;

struct Marker {
  std::string_view words;
  Kind kind;
};

constexpr auto kMarkers = std::to_array<Marker>({
    {"ran out of memory trying to allocate", kBfcFailure},
    {"Ran out of memory trying to allocate", kBfcFailure},
    {"caller indicates that", kNotAFailure},
    {"cuMemAllocAsync failed to allocate", kAsyncFailure},
    {"cuMemAlloc failed to allocate", kCudaMallocFailure},
    {"Failed to allocate", kShortFailure},
    {"OOM when allocating", kTensorError},
    {"Out of memory while trying to allocate", kXlaError},
    {"failed to allocate memory", kPlainError},
    {"[Op:", kErrorOp},
    {"[[{{node ", kErrorNode},
    {"[[node ", kErrorNode},
    {"[[Node: ", kErrorNode},
    {"bytes) from device", kDriverRefusal},
    {"Total Chunks:", kBin},
    {"Bin for ", kWantedBin},
    {"Next region of size", kRegion},
    {"InUse at ", kUsedChunk},
    {"Chunk at ", kUsedChunk},
    {"Free  at ", kFreeChunk},
    {"Free at ", kFreeChunk},
    {"Summary of in-use Chunks", kSummary},
    {"Chunks of size", kChunkGroup},
    {"Sum Total of in-use chunks:", kChunkTotal},
    {"Total bytes in pool:", kPoolTotals},
    {"total_region_allocated_bytes_:", kPoolTotals},
    {"Allocator memory summary:", kRoundedPoolTotals},
    {"Free memory/Total memory:", kDeviceMemory},
    {"Limit:", kLimit},
    {"InUse:", kInUse},
    {"MaxInUse:", kMaxInUse},
    {"LargestFreeBlock:", kLargestFree},
    {"cudamallocasync_allocator.cc:", kAsyncLine},
    {"CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT:", kAsyncReserved},
    {"__LOG_MEMORY__", kLogMemory},
    {"AllocateRaw ", kBfcAllocate},
    {"DeallocateRaw ", kBfcFree},
    {"Extending allocation by", kBfcExtend},
    {"Total allocated bytes:", kBfcPoolSize},
    {"Allocating ", kShortAllocate},
    {"Pool usage:", kShortUsage},
    {"PoolAllocator: After", kPoolReport},
    {"Raising pool_size_limit_ from", kPoolRaise},
    {"Allocation of ", kLargeAllocation},
    {"Killed process ", kKernelKill},
    {"oom-kill event", kSlurmKill},
    {"oom_kill event", kSlurmKill},
    {"Exceeded job memory limit", kSlurmKill},
    {": Out Of Memory", kSlurmKill},
    {"OOMKilled", kContainerKill},
});

// How far a message may reach from its fixed words. It keeps a long line from taking square time.
constexpr size_t kReach = 1024;
constexpr size_t kPictureLength = 100;

// One pass finds every marker: a table says which may start with the four bytes at each place.
constexpr int kSlotBits = 11;
using Candidates = std::array<uint64_t, 1 << kSlotBits>;
static_assert(kMarkers.size() <= 64);

size_t SlotOf(const char* text) {
  uint32_t start = 0;
  std::memcpy(&start, text, sizeof start);
  return start * 0x9e3779b1U >> (32 - kSlotBits);
}

Candidates MakeCandidates() {
  Candidates candidates{};
  for (size_t i = 0; i < kMarkers.size(); ++i) {
    candidates[SlotOf(kMarkers[i].words.data())] |= uint64_t{1} << i;
  }
  return candidates;
}

// The picture of the pool has no words. People print rules of stars too, so the file must be BFC's.
std::string_view PictureIn(std::string_view line) {
  if (line.size() <= kPictureLength) return "";
  const size_t end = line.find_last_not_of(' ') + 1;
  if (end <= kPictureLength) return "";
  const std::string_view picture = line.substr(end - kPictureLength, kPictureLength);
  const bool drawn = picture.find_first_not_of("*x_") == std::string_view::npos;
  return drawn && Cursor(line).Has("bfc_allocator.cc") ? picture : "";
}

}  // namespace

std::string_view Message::WordBefore() const {
  const std::string_view text = before.substr(0, before.find_last_not_of(' ') + 1);
  return text.substr(text.find_last_of(" ]") + 1);
}

std::optional<Message> NextMessage(std::string_view line, size_t& position, const Origin& origin) {
  static const Candidates candidates = MakeCandidates();
  if (position >= line.size()) return std::nullopt;
  for (size_t at = position; at + sizeof(uint32_t) <= line.size(); ++at) {
    for (uint64_t left = candidates[SlotOf(&line[at])]; left != 0; left &= left - 1) {
      const Marker& marker = kMarkers[std::countr_zero(left)];
      if (!line.substr(at).starts_with(marker.words)) continue;
      position = at + marker.words.size();
      const size_t reach = std::min(at, kReach);
      return Message{marker.kind, line.substr(at - reach, reach),
                     Cursor(line.substr(position, kReach)), origin};
    }
  }
  position = line.size();
  const std::string_view picture = PictureIn(line);
  if (picture.empty()) return std::nullopt;
  return Message{kPicture, picture, Cursor(""), origin};
}

}  // namespace tfmemtrace::logs
