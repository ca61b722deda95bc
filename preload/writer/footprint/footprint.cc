#include "preload/writer/footprint/footprint.h"

#include <algorithm>

namespace tfmemtrace {
namespace {

constexpr uint64_t kInheritMilliseconds = 200;
constexpr uint64_t kLeastBequestBytes = 64 << 10;  // Less is a lock or a log, and no batch.
constexpr size_t kSegmentsPerMillisecond = 10;     // So that listing them takes under 1%.
constexpr size_t kCrowd = 32;  // A helper does not have so many children at once.

}  // namespace

void Footprint::Consume(const void* record) {
  switch (static_cast<const EventHeader*>(record)->type) {
    case EventType::kAllocation:
      untouched_.Allocate(As<AllocationEvent>(record).event);
      break;
    case EventType::kHandOff:
      untouched_.Move(As<HandOffEvent>(record).event.slot);
      break;
    case EventType::kUse:
      untouched_.Move(As<UseEvent>(record).event.slot);
      break;
    case EventType::kMap: {
      const MapEvent& event = As<MapEvent>(record).event;
      untouched_.Remap(event.start, event.start + event.size);
      segments_.Map(event);
      break;
    }
    case EventType::kUnmap: {
      const UnmapEvent& event = As<UnmapEvent>(record).event;
      untouched_.Remap(event.start, event.start + event.size);
      segments_.Unmap(event);
      break;
    }
    case EventType::kSegment:
      segments_.Add(As<SegmentEvent>(record).event, As<SegmentEvent>(record).stack());
      break;
    case EventType::kChild:
      children_.Start(As<ChildEvent>(record));
      break;
    case EventType::kThread:
      stacks_.Create(As<ThreadEvent>(record));
      break;
    case EventType::kThreadStart:
      stacks_.Start(As<ThreadStartEvent>(record).event);
      break;
    default:
      break;
  }
}

void Footprint::ForgetMappings() {
  untouched_.Remap(0, UINTPTR_MAX);
  segments_.ForgetMappings();
}

void Footprint::Survey(uint64_t now, bool worth_tracing) {
  stacks_.Survey(now);
  children_.Survey(now, worth_tracing);
  if (now >= next_inheritance_) {
    Inherit();
    next_inheritance_ = now + kInheritMilliseconds;
  }
  segments_.Survey(now, HasForked());
  if (now >= next_bequest_) Bequeath(now);
}

// Python frames have the same ids in all processes. Native addresses mean nothing here, so the
// line that started their process stands for them.
void Footprint::Inherit() {
  for (Bequest& bequest : Bequests::Collect()) {
    const Site* starter = children_.StarterOf(bequest.child);
    for (SegmentEvent& segment : bequest.segments) {
      std::span<const uintptr_t> stack;
      if (segment.origin.python == 0 && starter != nullptr) {
        segment.origin = starter->origin;
        segment.origin.memory = kSharedMemory;
        stack = starter->stack;
      }
      segments_.Add(segment, stack);
    }
  }
}

void Footprint::Bequeath(uint64_t now) {
  if (segments_.bytes() < kLeastBequestBytes) return;
  const std::vector<SegmentEvent> lasting = segments_.TakeLasting();
  next_bequest_ = now + lasting.size() / kSegmentsPerMillisecond;
  if (lasting.empty() || !bequests_.Leave(lasting)) return;
  // Only this process's trace can say what its frames stand for.
  is_needed_by_heir_ |= std::ranges::any_of(
      lasting, [](const SegmentEvent& segment) { return segment.origin.python != 0; });
}

void Footprint::Finish(uint64_t now, bool exits) {
  Inherit();
  segments_.ReviewLasting();  // One that was empty at the last look may have been filled since.
  segments_.Survey(now, HasForked());
  Bequeath(now);
  if (exits) Bequests::Renounce();
}

bool Footprint::IsWorthTracing(uint64_t least_bytes) const {
  return is_needed_by_heir_ || segments_.bytes() >= least_bytes || children_.count() >= kCrowd ||
         stacks_.bytes() >= least_bytes;
}

}  // namespace tfmemtrace
