// A stand-in for NVML, on the driver double's devices. As in the real one, only a UUID ties a
// device to CUDA's numbers. No CUDA toolkit need have nvml.h, so the types are spelt out.
//
// NVML_DOUBLE_PID is the pid that it gives for this process: a container may get the host's.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "tests/gpu/double/driver.h"

namespace {

constexpr int kUninitialized = 1;
constexpr int kNotFound = 6;
constexpr unsigned kOtherPid = 5'000'001;  // Above the kernel's largest.
constexpr size_t kReserved = 16 << 20;     // The driver's own, which CUDA's size leaves out.

struct Memory {
  unsigned long long total, free, used;
};

struct Process {
  unsigned pid;
  unsigned long long used;
  unsigned gpu_instance, compute_instance;
};

std::atomic<int> g_users = 0;
std::atomic<int> g_readings = 0;
std::atomic<bool> g_stalls = false;

int DeviceOf(void* handle) { return static_cast<int>(reinterpret_cast<uintptr_t>(handle) - 1); }

}  // namespace

extern "C" {

int nvmlInit_v2() {
  ++g_users;
  return 0;
}
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int) { return "refused"; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** handle) {
  unsigned device = 0;
  if (g_users == 0) return kUninitialized;
  if (std::sscanf(uuid, "GPU-d0d1d2d3-d4d5-d6d7-d8d9-dadbdcddde%2x", &device) != 1)
    return kNotFound;
  const std::vector<int> visible = cuda_double::VisibleDevices();
  const auto found = std::ranges::find(visible, static_cast<int>(device));
  if (found == visible.end()) return kNotFound;
  *handle = reinterpret_cast<void*>(found - visible.begin() + 1);
  return 0;
}

int nvmlDeviceGetMemoryInfo(void* handle, Memory* memory) {
  const size_t used = cuda_double::BytesInUse(DeviceOf(handle));
  *memory = {cuda_double::DeviceSize() + kReserved, cuda_double::DeviceSize() - used,
             used + kReserved};
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v3(void* handle, unsigned* count, Process* processes) {
  const char* pid = std::getenv("NVML_DOUBLE_PID");
  const size_t others = cuda_double::BytesOfOthers(DeviceOf(handle));
  *count = 0;
  if (others != 0) processes[(*count)++] = {kOtherPid, others};
  processes[(*count)++] = {static_cast<unsigned>(pid != nullptr ? std::atoi(pid) : getpid()),
                           cuda_double::BytesInUse(DeviceOf(handle)) - others};
  if (g_stalls.exchange(false)) {
    for (const clock_t end = clock() + CLOCKS_PER_SEC / 50; clock() < end;) continue;
  }
  ++g_readings;
  return 0;
}

// For tests that must wait until a device has been read.
int NvmlDoubleReadings() { return g_readings; }

// The next reading takes 20 ms of CPU time, as when the host holds up a virtual machine.
void NvmlDoubleStall() { g_stalls = true; }

}  // extern "C"
