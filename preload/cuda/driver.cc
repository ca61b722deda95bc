#include "preload/cuda/driver.h"

#include <dlfcn.h>

#include <atomic>
#include <string>

namespace tfmemtrace::cuda {
namespace {

// The driver is asked directly: the same names may be TensorFlow's stubs, which would load it.
// The handle is never closed, so an address stays good.
template <typename... Arguments>
class DriverFunction {
 public:
  explicit constexpr DriverFunction(const char* name) : name_(name) {}

  // Whether the function exists and succeeded.
  bool operator()(Arguments... arguments) {
    if (address_ == nullptr) {
      void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
      if (driver != nullptr) address_ = dlsym(driver, name_);
    }
    auto* function = reinterpret_cast<int (*)(Arguments...)>(address_.load());
    return function != nullptr && function(arguments...) == 0;
  }

 private:
  const char* name_;
  std::atomic<void*> address_ = nullptr;
};

constinit DriverFunction<Context*> g_current_context("cuCtxGetCurrent");
constinit DriverFunction<int*> g_current_device("cuCtxGetDevice");
constinit DriverFunction<int, unsigned*, int*> g_primary_state("cuDevicePrimaryCtxGetState");
constinit DriverFunction<Context*, int> g_retain_primary("cuDevicePrimaryCtxRetain");
constinit DriverFunction<int> g_release_primary("cuDevicePrimaryCtxRelease_v2");
constinit DriverFunction<size_t*, int> g_device_size("cuDeviceTotalMem_v2");
constinit DriverFunction<size_t*, size_t*> g_memory_info("cuMemGetInfo_v2");

}  // namespace

Context CurrentContext() {
  Context context = nullptr;
  return g_current_context(&context) ? context : nullptr;
}

std::optional<int> CurrentDevice() {
  int device = 0;
  return g_current_device(&device) ? std::optional(device) : std::nullopt;
}

Context PrimaryContext(int device) {
  unsigned flags = 0;
  int active = 0;
  Context context = nullptr;
  // Retaining is the only way to learn the handle, and would create a context that is not active.
  if (!g_primary_state(device, &flags, &active) || active == 0) return nullptr;
  if (!g_retain_primary(&context, device)) return nullptr;
  g_release_primary(device);
  return context;
}

std::optional<uint64_t> DeviceSize(int device) {
  size_t size = 0;
  return g_device_size(&size, device) ? std::optional<uint64_t>(size) : std::nullopt;
}

void DescribeDevice(int device, FailedAllocation& failure) {
  failure.device_total = DeviceSize(device);
  size_t free = 0;
  size_t total = 0;
  if (CurrentDevice() == device && g_memory_info(&free, &total)) {
    failure.device_free = free;
    failure.device_total = total;
  }
}

std::optional<MemoryId> DeviceMemory(int device) {
  const std::optional<MemoryId> memory =
      FindOrAddMemory("cuda:" + std::to_string(device), MemoryKind::kDevice, device);
  if (memory && MemoryTotals(*memory).limit == 0) {
    MemoryTotals(*memory).limit = static_cast<int64_t>(DeviceSize(device).value_or(0));
  }
  return memory;
}

}  // namespace tfmemtrace::cuda
