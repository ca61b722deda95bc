#include "preload/devices/watcher.h"

#include <algorithm>
#include <bitset>
#include <cstdlib>
#include <utility>

#include "preload/base/duty_cycle.h"
#include "preload/base/fork_gate.h"
#include "preload/base/own_memory.h"
#include "preload/base/system_calls.h"
#include "preload/channel/facts.h"
#include "preload/devices/driver.h"
#include "preload/devices/memory.h"
#include "preload/devices/nvml.h"

namespace tfmemtrace::cuda {
namespace {

constexpr std::string_view kWatching = "nvml";
constexpr uint64_t kShortestPauseMilliseconds = 100;
constexpr uint64_t kLongestPauseMilliseconds = 2000;
constexpr uint64_t kPausePerCpuTime = 200;  // So it takes about 0.5% of a core.
constexpr uint64_t kExitWaitMilliseconds = 500;
constexpr uint64_t kDayMilliseconds = 86'400'000;

enum Order : uint32_t { kWait, kWatch, kStop };

constinit std::atomic<uint32_t> g_order = kWait;
// A child that is forked after this cannot use the driver, and must not be made to ask it.
constinit std::atomic<bool> g_driver_started = false;
constinit std::atomic<uint32_t> g_reading = 0;  // Sequentially consistent with g_order.

// Registered after NVIDIA's own exit handlers, so it runs before they take their state away.
void StopBeforeExit() {
  StopWatching();
  WaitUntil(g_reading, kExitWaitMilliseconds, [] { return g_reading == 0; });
}

class Watcher {
 public:
  void Look() {
    const int count = std::min(CountDevices(), kMostDevices);
    if (count != 0) g_driver_started = true;
    for (int device = 0; device < count; ++device) {
      const bool has_context = HasPrimaryContext(device);
      if (!met_[device] && (has_context || FindDeviceMemory(device))) Open(device);
      if (met_[device]) Read(device, has_context);
    }
  }

 private:
  void Open(int device) {
    NoteDevice(device);
    if (met_.none()) {
      std::atexit(StopBeforeExit);  // The job may end while NVML starts.
      problem_ = StartNvml();
      std::atexit(StopBeforeExit);
    }
    met_[device] = true;
    const std::optional<Uuid> uuid = UuidOf(device);
    if (!problem_.empty()) return NoteUnavailable(kWatching, problem_);
    if (!uuid || !OpenDevice(device, *uuid)) {
      return NoteUnavailable(kWatching, "NVML does not give the memory of a device");
    }
    if (met_.count() == 1) NoteAvailable(kWatching);
  }

  static void Read(int device, bool has_context) {
    const uint64_t recorded_before = RecordedBytes(device);
    const std::optional<DeviceUse> use = ReadDevice(device, has_context);
    const std::optional<MemoryId> memory = FindDeviceMemory(device);
    if (!use || !memory) return;
    // A block that came or went meanwhile must not pass for one that no hook saw.
    const uint64_t recorded = std::max(recorded_before, RecordedBytes(device));
    const uint64_t whole = use->own != 0 ? use->own : use->used;
    MemoryTotals(*memory).device.Store(
        {use->used, use->free, use->own, whole - std::min(whole, recorded)});
  }

  std::bitset<kMostDevices> met_;
  std::string_view problem_;
};

}  // namespace

void ResetWatcher(bool forked) {
  g_order = forked && g_driver_started ? kStop : kWait;
  g_reading = 0;
  ForgetDevices();
}

void WatchDevices() {
  while (g_order == kWait) SleepOn(g_order, kWait, kDayMilliseconds);
  // NVIDIA's libraries share their blocks with the job's threads, so they get the job's heap.
  const bool was_own = std::exchange(t_is_own_thread, false);
  Watcher watcher;
  DutyCycle duty(kPausePerCpuTime, kShortestPauseMilliseconds, kLongestPauseMilliseconds);
  while (g_order == kWatch) {
    duty.BeginTurn();
    g_reading = 1;
    // A child must not inherit a lock of NVML or of the loader.
    if (const ForkBlocker blocker; blocker && g_order == kWatch) watcher.Look();
    g_reading = 0;
    WakeSleepers(g_reading);
    SleepOn(g_order, kWatch, duty.EndTurn());
  }
  t_is_own_thread = was_own;
}

void StartWatching() {
  uint32_t waiting = kWait;
  if (g_order.compare_exchange_strong(waiting, kWatch)) WakeSleepers(g_order);
}

void StopWatching() {
  g_order = kStop;
  WakeSleepers(g_order);
}

}  // namespace tfmemtrace::cuda
