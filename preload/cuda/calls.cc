#include "preload/cuda/calls.h"

#include <cstring>
#include <utility>

#include "preload/base/system_calls.h"
#include "preload/channel/facts.h"
#include "preload/cuda/ledger.h"
#include "preload/devices/driver.h"
#include "preload/devices/memory.h"
#include "preload/devices/nvml.h"
#include "preload/record/recorder.h"

namespace tfmemtrace::cuda {
namespace {

using enum Effect::Kind;

bool Allocates(const Effect& effect) {
  return effect.kind == kAllocate || effect.kind == kAllocateAsync ||
         effect.kind == kAllocatePinned || effect.kind == kCreate;
}

// The requests of one size that this thread has just been refused, one after another.
struct Refusals {
  MemoryId memory = kHostMemory;
  uint64_t requested = 0;
  uint32_t count = 0;
};
constinit thread_local Refusals t_refusals;

bool MayAskDriver(const Effect& effect) { return !effect.device_from_callback; }

// The new address or handle.
uint64_t ResultOf(const Effect& effect) {
  uint64_t result = 0;
  std::memcpy(&result, effect.result, sizeof result);
  return result;
}

// May be kOnHost.
int DeviceOf(const Effect& effect, bool granted) {
  if (effect.kind == kAllocatePinned) return kOnHost;
  if (effect.kind == kCreate) {
    AllocationProperties properties{};
    std::memcpy(&properties, effect.properties, sizeof properties);
    const bool on_device = properties.location_type == AllocationProperties::kOnDevice;
    return on_device ? properties.location_id : kOnHost;
  }
  if (effect.device_from_callback) return *effect.device_from_callback;
  // It is where its pool or stream is, whichever device is current.
  if (effect.kind == kAllocateAsync && granted) {
    if (const std::optional<int> device = DeviceOfBlock(ResultOf(effect))) return *device;
  }
  return CurrentDevice().value_or(0);
}

std::optional<MemoryId> Register(const Effect& effect, int device) {
  if (device != kOnHost && MayAskDriver(effect)) NoteDevice(device);
  return MemoryOn(device);
}

void NoteCapability() {
  static constinit std::atomic<bool> noted = false;
  if (!noted.exchange(true)) NoteAvailable("cuda");
}

// A caching allocator that is refused frees its cache, and asks again.
void NoteIfRetry(MemoryId memory, uint64_t size) {
  if (t_refusals.memory != memory) return;
  const Refusals refusals = std::exchange(t_refusals, {});
  if (size < refusals.requested) return;
  RecordFailure({.memory = memory,
                 .requested = refusals.requested,
                 .recoverable = true,
                 .granted_after = refusals.count});
}

void Allocated(const Effect& effect) {
  std::optional<MemoryId> memory;
  Context context = nullptr;
  const uint64_t size = effect.rows * (effect.pitch != nullptr ? *effect.pitch : effect.size);
  if (size == 0) return;
  {
    const Suspension our_own_work;
    // During capture the call only makes a node, and the graph owns the memory.
    if (effect.kind == kAllocateAsync && MayAskDriver(effect) && IsCapturing(effect.stream)) return;
    memory = Register(effect, DeviceOf(effect, /*granted=*/true));
    if (effect.kind == kAllocate || effect.kind == kAllocatePinned) {
      context = MayAskDriver(effect) ? CurrentContext() : effect.context;
    }
  }
  if (!memory) return;
  // A new block unwinds, so it is made outside the ledger's lock.
  const uint64_t result = ResultOf(effect);
  if (effect.kind == kCreate) {
    Ledger::Get().AddHandle(result, std::make_shared<Block>(0, size, *memory));
  } else {
    Ledger::Get().Vacate(result);
    Ledger::Get().Add(result, std::make_shared<Block>(result, size, *memory), context);
  }
  NoteIfRetry(*memory, size);
}

void Refused(const Effect& effect) {
  FailedAllocation failure{.requested = effect.rows * effect.size, .region_refused = true};
  {
    const Suspension our_own_work;
    const int device = DeviceOf(effect, /*granted=*/false);
    const std::optional<MemoryId> memory = Register(effect, device);
    if (!memory) return;
    failure.memory = *memory;
    if (device != kOnHost && MayAskDriver(effect)) {
      DescribeDevice(device, failure);
    } else if (const int64_t size = MemoryTotals(*memory).limit; size != 0) {
      failure.device_free = FreeBytes(device);
      failure.device_total = size;
    }
  }
  if (t_refusals.memory != failure.memory || t_refusals.requested != failure.requested) {
    t_refusals = {failure.memory, failure.requested};
  }
  ++t_refusals.count;
  RecordFailure(failure);
}

// A hook and CUPTI may both report a call. References are counted, so only one of them may.
void Apply(const Effect& effect, LogicalTime began, bool outermost) {
  if (effect.kind == kFree) Ledger::Get().Remove(effect.address, 1, began);
  if (effect.kind == kUnmap) Ledger::Get().Remove(effect.address, effect.size, began);
  if (effect.kind == kMap) Ledger::Get().Map(effect.address, effect.handle);
  if (effect.kind == kEndContext) Ledger::Get().RemoveContext(effect.context, began);
  if (!outermost) return;
  if (effect.kind == kRetain) Ledger::Get().Retain(ResultOf(effect), effect.address);
  if (effect.kind == kRelease) Ledger::Get().RemoveHandle(effect.handle, began);
}

}  // namespace

LogicalTime Enter() {
  ++t_thread.suspended;
  return Ledger::Now();
}

void Leave(LogicalTime began, int status, const Effect& effect) {
  const bool outermost = --t_thread.suspended == 0;
  const ErrnoGuard errno_guard;
  if (!Allocates(effect)) {
    if (status == kSuccess) Apply(effect, began, outermost);
  } else if (status == kSuccess || status == kOutOfMemory) {
    NoteCapability();
    if (outermost) status == kSuccess ? Allocated(effect) : Refused(effect);
  }
}

}  // namespace tfmemtrace::cuda
