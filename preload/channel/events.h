// What travels through the ring: an EventHeader, one of these structs, then for some a tail.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "preload/base/hash.h"
#include "preload/channel/facts.h"
#include "preload/channel/memories.h"
#include "proto/trace_schema.h"

namespace tfmemtrace {

enum class EventType : uint8_t {
  kAllocation,
  kFree,
  kHandOff,
  kMap,
  kUnmap,
  kFailure,
  kText,
  kFrame,
  kOp,
  kStage,
  kCount,
  kNote,
  kSegment,
  kChild,
  kThread,
  kThreadStart,
  kNode,
  kGraph,
  kUse,
};

struct EventHeader {
  EventType type : 8;
  uint64_t tail_size : 16;
  uint64_t time : 40;  // Milliseconds since tracing started.
};
static_assert(sizeof(EventHeader) == 8);

// Where a block comes from. The event's tail is the native stack, as return addresses.
struct Origin {
  Id python;
  Id thread_origin;
  Id launch;
  Id op;
  Id maker;
  MemoryId memory;
  bool truncated;
  bool in_framework_import;  // Its stacks are cut short: see python/python.h.
};

struct AllocationEvent {
  static constexpr EventType kType = EventType::kAllocation;
  Origin origin;
  uint64_t size;
  uint32_t interval;
  uint32_t slot;
};

struct FreeEvent {
  static constexpr EventType kType = EventType::kFree;
  uint32_t slot;
};

struct HandOffEvent {
  static constexpr EventType kType = EventType::kHandOff;
  Id holder;
  Id receiver;
  uint32_t slot;
  bool permanent;
};

// See Site in trace.proto.
struct TensorUse {
  schema::SiteUse kind = schema::SiteUse::kNone;
  Id user = 0;
  uint64_t tensor_bytes = 0;
};

struct UseEvent {
  static constexpr EventType kType = EventType::kUse;
  TensorUse use;
  uint32_t slot;
};

struct MapEvent {
  static constexpr EventType kType = EventType::kMap;
  Origin origin;
  uintptr_t start;
  uint64_t size;
  uintptr_t mover;  // The thread that called mremap, or 0. Recorded only if the old range was.
};

struct UnmapEvent {
  static constexpr EventType kType = EventType::kUnmap;
  uintptr_t start;
  uint64_t size;
  uintptr_t mover;  // If not 0, a MapEvent of this thread will follow.
};

struct FailureEvent {
  static constexpr EventType kType = EventType::kFailure;
  Origin origin;
  FailedAllocation failure;
};

// The tail is the text.
struct TextEvent {
  static constexpr EventType kType = EventType::kText;
  Id id;
};

struct FrameEvent {
  static constexpr EventType kType = EventType::kFrame;
  Id id;
  Id caller;
  Id file;
  Id function;
  uint32_t line;
};

struct OpEvent {
  static constexpr EventType kType = EventType::kOp;
  Id id;
  Id name;
  Id type;
};

struct StageEvent {
  static constexpr EventType kType = EventType::kStage;
  Id id;
  Id consumer;
  Id kind;
  Id built_at;
};

// The tail has words of 64 bits: the node of each input, the output that each is of its node, and
// a dtype, a rank (-1 if unknown) and dims for each output. The name and the type follow them.
struct NodeEvent {
  static constexpr EventType kType = EventType::kNode;
  uint32_t graph;
  uint16_t inputs;
  uint16_t words;
  uint16_t name_size;
};

// The tail is the function's name.
struct GraphEvent {
  static constexpr EventType kType = EventType::kGraph;
  uint32_t id;
  uint32_t size;
};

struct CountEvent {
  static constexpr EventType kType = EventType::kCount;
  Id frame;
  Id stage;
  int64_t change;
  Counter counter;
};

enum class SegmentKind : uint8_t { kAnonymous, kFile, kSystemV };

// Memory outside the heap has been made, or mapped.
struct SegmentEvent {
  static constexpr EventType kType = EventType::kSegment;
  Origin origin;
  SegmentKind kind;
  bool is_new;  // This process has just made it.
  bool is_empty;
  int descriptor;
  uint64_t device;
  uint64_t inode;  // Or the System V id.
  uint64_t file_size;
  uintptr_t start;
  uint64_t size;               // Of the mapping, if there is one.
  std::array<char, 256> path;  // Empty if it has none, or a longer one.
};

struct ChildEvent {
  static constexpr EventType kType = EventType::kChild;
  Origin origin;
  pid_t pid;
  bool is_fork;
};

struct ThreadEvent {
  static constexpr EventType kType = EventType::kThread;
  Origin origin;
  uint32_t ticket;
};

struct ThreadStartEvent {
  static constexpr EventType kType = EventType::kThreadStart;
  uint32_t ticket;
  pid_t thread;
  uintptr_t stack;
  uint64_t stack_size;
};

using schema::NoteKind;

// The tail is the name, then the value.
struct NoteEvent {
  static constexpr EventType kType = EventType::kNote;
  NoteKind kind;
  uint32_t name_size;
};

template <typename Event>
struct alignas(8) Record {
  std::string_view text() const {
    return {reinterpret_cast<const char*>(this + 1), header.tail_size};
  }
  std::span<const uintptr_t> stack() const {
    return {reinterpret_cast<const uintptr_t*>(this + 1), header.tail_size / sizeof(uintptr_t)};
  }

  EventHeader header;
  Event event;
};

template <typename Event>
const Record<Event>& As(const void* record) {
  return *static_cast<const Record<Event>*>(record);
}

}  // namespace tfmemtrace
