// The driver double's devices, contexts and streams.
#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <utility>

#include "tests/gpu/double/driver.h"

namespace cuda_double {
namespace {

std::array<CUctx_st, 3> g_primary = {{{0}, {1}, {2}}};
thread_local CUcontext t_current = nullptr;
thread_local std::array<CUcontext, 16> t_pushed;
thread_local size_t t_depth = 0;
uint64_t g_release_threshold = 0;  // The one attribute of a pool that TensorFlow reads back.
CUpti_CallbackFunc g_listener = nullptr;
thread_local bool t_in_callback = false;
std::atomic<bool> g_started = false;
void* volatile g_host_state = nullptr;

template <typename Type, typename Value>
CUresult Answer(Type* result, Value value) {
  AbortInCallback();
  *result = static_cast<Type>(value);
  return CUDA_SUCCESS;
}

template <typename Handle>
CUresult NewHandle(Handle** result) {
  static uintptr_t last = 0x1000;
  return Answer(result, reinterpret_cast<Handle*>(__atomic_add_fetch(&last, 16, __ATOMIC_RELAXED)));
}

int Setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::atoi(value) : otherwise;
}

int ContextMiB() { return Setting("CUDA_DOUBLE_CONTEXT_MIB", 0); }

CUresult End(CUcontext context) {
  const CUpti_ResourceData data{.context = context};
  Tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, &data);
  FreeBlocksOf(context);
  return Answer(&context->users, 0);
}

CUresult Copy(void* to, const void* from, size_t size) {
  std::memmove(to, from, size);
  return CUDA_SUCCESS;
}

int Attribute(CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      return 8;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      return 32;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    case CU_DEVICE_ATTRIBUTE_ECC_ENABLED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED:
      return 0;
    default:
      return 1024;
  }
}

}  // namespace

size_t DeviceSize() { return static_cast<size_t>(Setting("CUDA_DOUBLE_GIB", 1)) << 30; }
CUcontext CurrentContext() { return t_current; }
size_t ReleaseThreshold() { return g_release_threshold; }

size_t BytesOfContext(int device) {
  return device >= 0 && g_primary.at(device).users > 0 ? static_cast<size_t>(ContextMiB()) << 20
                                                       : 0;
}

// The list ends before its first entry that is no device.
std::vector<int> VisibleDevices() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::istringstream list(visible != nullptr ? visible : "0,1,2");
  std::vector<int> devices;
  const int count = Setting("CUDA_DOUBLE_DEVICES", 1);
  for (int device = 0; list >> device && device >= 0 && device < count; list.ignore()) {
    devices.push_back(device);
  }
  return devices;
}

void Tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  t_in_callback = true;
  if (g_listener != nullptr) g_listener(nullptr, domain, id, data);
  t_in_callback = false;
}

void AbortInCallback() {
  if (!t_in_callback) return;
  std::fputs("driver double: called from a CUPTI callback\n", stderr);
  std::abort();
}

extern "C" {

void CudaDoubleListen(CUpti_CallbackFunc listener) { g_listener = listener; }

CUresult cuInit(unsigned) {
  constexpr size_t kHostState = 8 << 20;  // The real one takes far more.
  if (g_started.exchange(true)) return CUDA_SUCCESS;
  g_host_state = std::memset(std::malloc(kHostState), 1, kHostState);
  const char* tool = std::getenv("CUDA_INJECTION64_PATH");
  if (tool == nullptr) return CUDA_SUCCESS;
  void* library = dlopen(tool, RTLD_NOW);
  void* start = library == nullptr ? nullptr : dlsym(library, "InitializeInjection");
  return start == nullptr || reinterpret_cast<int (*)()>(start)() == 1 ? CUDA_SUCCESS
                                                                       : CUDA_ERROR_UNKNOWN;
}

// Like the real one, it gives the driver's own function, whatever a preload defines.
CUresult cuGetProcAddress_v2(const char* name, void** function, int, cuuint64_t,
                             CUdriverProcAddressQueryResult*) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW);
  *function = dlsym(self, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(self, name);
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) { return Answer(version, 12090); }
CUresult cuGetErrorName(CUresult, const char** name) { return Answer(name, "CUDA_ERROR"); }
CUresult cuGetErrorString(CUresult, const char** text) { return Answer(text, "refused"); }

CUresult cuDeviceGetCount(int* count) {
  if (!g_started) return CUDA_ERROR_NOT_INITIALIZED;
  return Answer(count, VisibleDevices().size());
}
CUresult cuDeviceGet(CUdevice* device, int number) { return Answer(device, number); }
CUresult cuDeviceTotalMem_v2(size_t* size, CUdevice) { return Answer(size, DeviceSize()); }
CUresult cuDeviceCanAccessPeer(int* can, CUdevice, CUdevice) { return Answer(can, 0); }
CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  return Answer(value, Attribute(attribute));
}
CUresult cuDeviceGetName(char* name, int size, CUdevice) {
  std::snprintf(name, size, "Test double");
  return CUDA_SUCCESS;
}
CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  for (int i = 0; i < 15; ++i) uuid->bytes[i] = static_cast<char>(0xd0 + i);
  return Answer(&uuid->bytes[15], VisibleDevices().at(device));
}
CUresult cuDeviceGetPCIBusId(char* name, int size, CUdevice device) {
  std::snprintf(name, size, "0000:f%d:00.0", VisibleDevices().at(device));
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  *flags = 0;
  return Answer(active, g_primary.at(device).users > 0);
}
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (g_primary.at(device).users == 0) usleep(ContextMiB() * 1000);
  ++g_primary.at(device).users;
  return Answer(context, &g_primary.at(device));
}
CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return --g_primary.at(device).users > 0 ? CUDA_SUCCESS : End(&g_primary.at(device));
}
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return End(&g_primary.at(device)); }
CUresult cuCtxCreate_v2(CUcontext* context, unsigned, CUdevice device) {
  return Answer(context, t_current = new CUctx_st{device, 1});
}
CUresult cuCtxDestroy_v2(CUcontext context) { return End(context); }

CUresult cuCtxGetCurrent(CUcontext* context) { return Answer(context, t_current); }
CUresult cuCtxSetCurrent(CUcontext context) { return Answer(&t_current, context); }
CUresult cuCtxPushCurrent_v2(CUcontext context) {
  t_pushed.at(t_depth++) = t_current;
  return Answer(&t_current, context);
}
CUresult cuCtxPopCurrent_v2(CUcontext* context) {
  if (context != nullptr) *context = t_current;
  return Answer(&t_current, t_pushed.at(--t_depth));
}
CUresult cuCtxGetDevice(CUdevice* device) {
  return t_current == nullptr ? CUDA_ERROR_INVALID_CONTEXT : Answer(device, t_current->device);
}
CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  if (t_current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *total = DeviceSize();
  return Answer(free, DeviceSize() - BytesInUse(t_current->device));
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  if (t_current == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *stream = new CUstream_st{t_current->device};
  const CUpti_ResourceData data{.context = t_current, .resourceHandle = {*stream}};
  Tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &data);
  return CUDA_SUCCESS;
}
CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) {
  return Answer(&stream->capturing, true);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  stream->capturing = false;
  return Answer(graph, new CUgraph_st{stream->device, std::exchange(stream->captured, 0)});
}
CUresult cuGraphInstantiateWithFlags(CUgraphExec* runnable, CUgraph graph, unsigned long long) {
  return Answer(runnable, reinterpret_cast<CUgraphExec>(graph));
}
CUresult cuEventCreate(CUevent* event, unsigned) { return NewHandle(event); }
CUresult cuModuleLoadData(CUmodule* module, const void*) { return NewHandle(module); }
CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule, const char*) {
  return NewHandle(kernel);
}
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_SUCCESS;
  return Answer(&g_release_threshold, *static_cast<uint64_t*>(value));
}
CUresult cuMemPoolGetAttribute(CUmemoryPool, CUmemPool_attribute attribute, void* value) {
  if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_ERROR_NOT_SUPPORTED;
  return Answer(static_cast<uint64_t*>(value), g_release_threshold);
}
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const bool active = Made(stream) != nullptr && stream->capturing;
  return Answer(status, active ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  function(data);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t size, CUstream) {
  return Copy(Contents(to), from, size);
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t size, CUstream) {
  return Copy(to, Contents(from), size);
}
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream) {
  return Copy(Contents(to), Contents(from), size);
}

}  // extern "C"
}  // namespace cuda_double
