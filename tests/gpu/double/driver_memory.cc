// The driver double's memory, with the callbacks that CUPTI would send for it.
#include <cupti.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "tests/gpu/double/driver.h"

namespace cuda_double {
namespace {

const size_t g_space = 8 * DeviceSize();
constexpr size_t kAlignment = 512;
constexpr size_t kGranularity = 2 << 20;  // Of virtual memory.
constexpr int kAddressesOnly = -2;

struct Block {
  size_t size;
  int device;
  CUcontext context;
  int references = 1;  // Handles and mappings.
};

// The real driver's mappings are of a device file, which a preload does not take for heap.
uintptr_t Reserve(int protection) {
  return syscall(SYS_mmap, nullptr, g_space, protection,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

const uintptr_t g_unreadable = Reserve(PROT_NONE);
const uintptr_t g_contents = Reserve(PROT_READ | PROT_WRITE);
std::recursive_mutex g_mutex;
auto& g_blocks = *new std::map<CUdeviceptr, Block>;  // TensorFlow frees during exit.
auto& g_mappings = *new std::map<CUdeviceptr, CUmemGenericAllocationHandle>;
std::array<std::atomic<size_t>, 4> g_others;                  // The host's, and then each device's.
std::map<int, size_t>& g_spare = *new std::map<int, size_t>;  // What each device's pools keep.
std::array<CUmemPoolHandle_st, 3> g_default_pools = {{{0}, {1}, {2}}};

size_t RoundUp(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

// First fit, so that addresses are reused.
CUresult Take(CUdeviceptr* result, size_t size, int device, CUcontext context) {
  const std::lock_guard lock(g_mutex);
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  const auto fits = [&] {
    return device == kAddressesOnly || size <= DeviceSize() - BytesInUse(device);
  };
  if (!fits()) g_spare[device] = 0;
  if (!fits()) return CUDA_ERROR_OUT_OF_MEMORY;
  CUdeviceptr start = g_unreadable;
  for (const auto& [address, block] : g_blocks) {
    if (block.device == kHost || address < start) continue;
    if (address - start >= size) break;
    start = address + RoundUp(block.size);
  }
  // The real driver maps pinned memory shared, so the kernel counts it in RssShmem.
  if (device == kHost) {
    start = reinterpret_cast<uintptr_t>(mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                             MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
  }
  g_blocks[start] = {size, device, context};
  *result = start;
  return CUDA_SUCCESS;
}

CUresult OnDevice(CUdeviceptr* result, size_t size) {
  CUcontext context = CurrentContext();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return Take(result, size, context->device, context);
}

CUresult InStream(CUdeviceptr* result, size_t size, CUmemoryPool pool, CUstream stream) {
  if (CurrentContext() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (Made(stream) != nullptr && stream->capturing) {
    const CUpti_ResourceData data{.context = CurrentContext()};
    Tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, &data);
    stream->captured += size;
    return Take(result, size, kAddressesOnly, nullptr);
  }
  int device = Made(stream) != nullptr ? stream->device : CurrentContext()->device;
  if (pool != nullptr) device = pool->device;
  const std::lock_guard lock(g_mutex);
  g_spare[device] -= std::min(g_spare[device], size);
  return Take(result, size, device, nullptr);
}

CUresult OnHost(void** result, size_t size) {
  return Take(reinterpret_cast<CUdeviceptr*>(result), size, kHost, CurrentContext());
}

CUresult Give(CUdeviceptr address, bool on_host = false) {
  const std::lock_guard lock(g_mutex);
  const auto found = g_blocks.find(address);
  if (found == g_blocks.end() || (found->second.device == kHost) != on_host) {
    return address == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
  }
  if (--found->second.references > 0) return CUDA_SUCCESS;
  if (on_host) munmap(reinterpret_cast<void*>(address), found->second.size);
  g_blocks.erase(found);
  return CUDA_SUCCESS;
}

CUresult GiveAnywhere(CUdeviceptr address) {
  return Give(address, Contents(address) == reinterpret_cast<void*>(address));
}

CUresult GiveToPool(CUdeviceptr address) {
  const std::lock_guard lock(g_mutex);
  if (const auto found = g_blocks.find(address); found != g_blocks.end()) {
    size_t& spare = g_spare[found->second.device];
    spare = std::min(spare + found->second.size, ReleaseThreshold());
  }
  return GiveAnywhere(address);
}

CUresult MapHandle(CUdeviceptr address, CUmemGenericAllocationHandle handle) {
  const std::lock_guard lock(g_mutex);
  ++g_blocks.at(g_mappings[address] = handle).references;
  return CUDA_SUCCESS;
}

CUresult UnmapRange(CUdeviceptr address, size_t size) {
  const std::lock_guard lock(g_mutex);
  std::erase_if(g_mappings, [&](const auto& mapping) {
    return mapping.first - address < size && GiveAnywhere(mapping.second) == CUDA_SUCCESS;
  });
  return CUDA_SUCCESS;
}

CUresult RetainHandle(CUmemGenericAllocationHandle* handle, void* address) {
  const std::lock_guard lock(g_mutex);
  *handle = std::prev(g_mappings.upper_bound(reinterpret_cast<uintptr_t>(address)))->second;
  ++g_blocks.at(*handle).references;
  return CUDA_SUCCESS;
}

CUresult GivePool(CUmemoryPool* result, CUmemoryPool pool) {
  *result = pool;
  return CUDA_SUCCESS;
}

int DeviceAt(const CUmemLocation& where) {
  return where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : kHost;
}

template <typename Body>
CUresult Traced(CUpti_CallbackId id, const void* parameters, Body body) {
  AbortInCallback();
  uint64_t correlation = 0;
  CUpti_CallbackData data{.callbackSite = CUPTI_API_ENTER,
                          .functionParams = parameters,
                          .context = CurrentContext(),
                          .correlationData = &correlation};
  Tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  CUresult status = body();
  data.callbackSite = CUPTI_API_EXIT;
  data.functionReturnValue = &status;
  Tell(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  return status;
}

}  // namespace

size_t BytesOfOthers(int device) { return g_others.at(device - kHost); }

size_t BytesInUse(int device) {
  const std::lock_guard lock(g_mutex);
  size_t bytes = BytesOfOthers(device) + BytesOfContext(device) + g_spare[device];
  for (const auto& [address, block] : g_blocks) bytes += block.device == device ? block.size : 0;
  return bytes;
}

void* Contents(CUdeviceptr address) {
  const bool on_device = address - g_unreadable < g_space;
  return reinterpret_cast<void*>(on_device ? address - g_unreadable + g_contents : address);
}

void FreeBlocksOf(CUcontext context) {
  const std::lock_guard lock(g_mutex);
  for (const auto& [address, block] : std::map(g_blocks)) {
    if (block.context == context) Give(address, block.device == kHost);
  }
}

// The parameter structs are the real ones, and list a call's arguments in order.
#define TRACED(name, body, ...)                \
  const name##_params parameters{__VA_ARGS__}; \
  return Traced(CUPTI_DRIVER_TRACE_CBID_##name, &parameters, [&] { return body; })

using cuMemHostAlloc_v2_params = cuMemHostAlloc_params;

extern "C" {

CUresult cuMemAlloc_v2(CUdeviceptr* block, size_t size) {
  TRACED(cuMemAlloc_v2, OnDevice(block, size), block, size);
}

CUresult cuMemAllocManaged(CUdeviceptr* block, size_t size, unsigned flags) {
  TRACED(cuMemAllocManaged, OnDevice(block, size), block, size, flags);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr* block, size_t* pitch, size_t width, size_t rows,
                            unsigned element) {
  TRACED(cuMemAllocPitch_v2, OnDevice(block, (*pitch = RoundUp(width)) * rows), block, pitch, width,
         rows, element);
}

CUresult cuMemFree_v2(CUdeviceptr block) { TRACED(cuMemFree_v2, Give(block), block); }

CUresult cuMemAllocHost_v2(void** block, size_t size) {
  TRACED(cuMemAllocHost_v2, OnHost(block, size), block, size);
}

CUresult cuMemHostAlloc(void** block, size_t size, unsigned flags) {
  TRACED(cuMemHostAlloc, OnHost(block, size), block, size, flags);
}

CUresult cuMemHostAlloc_v2(void** block, size_t size, unsigned flags) {
  TRACED(cuMemHostAlloc_v2, OnHost(block, size), block, size, flags);
}

CUresult cuMemFreeHost(void* block) {
  TRACED(cuMemFreeHost, Give(reinterpret_cast<uintptr_t>(block), true), block);
}

#define ASYNC_CALLS(suffix)                                                                       \
  CUresult cuMemAllocAsync##suffix(CUdeviceptr* block, size_t size, CUstream stream) {            \
    TRACED(cuMemAllocAsync##suffix, InStream(block, size, nullptr, stream), block, size, stream); \
  }                                                                                               \
  CUresult cuMemAllocFromPoolAsync##suffix(CUdeviceptr* block, size_t size, CUmemoryPool pool,    \
                                           CUstream stream) {                                     \
    TRACED(cuMemAllocFromPoolAsync##suffix, InStream(block, size, pool, stream), block, size,     \
           pool, stream);                                                                         \
  }                                                                                               \
  CUresult cuMemFreeAsync##suffix(CUdeviceptr block, CUstream stream) {                           \
    TRACED(cuMemFreeAsync##suffix, GiveToPool(block), block, stream);                             \
  }
ASYNC_CALLS()
ASYNC_CALLS(_ptsz)

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  TRACED(cuMemPoolCreate, GivePool(pool, new CUmemPoolHandle_st{DeviceAt(properties->location)}),
         pool, properties);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  TRACED(cuDeviceGetDefaultMemPool, GivePool(pool, &g_default_pools.at(device)), pool, device);
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  TRACED(cuDeviceGetMemPool, GivePool(pool, &g_default_pools.at(device)), pool, device);
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  AbortInCallback();
  const std::lock_guard lock(g_mutex);
  const auto found = g_blocks.find(address);
  if (found == g_blocks.end()) return CUDA_ERROR_INVALID_VALUE;
  const int device = found->second.device;
  if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE) {
    *static_cast<unsigned*>(value) = device == kHost ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  } else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) {
    *static_cast<int*>(value) = device;
  } else {
    return CUDA_ERROR_NOT_SUPPORTED;
  }
  return CUDA_SUCCESS;
}

void CudaDoubleSetOthers(int device, size_t bytes) { g_others.at(device - kHost) = bytes; }

// A graph gets the memory of its nodes when it first runs, in no call that CUPTI reports.
CUresult cuGraphLaunch(CUgraphExec runnable, CUstream) {
  auto* graph = reinterpret_cast<CUgraph>(runnable);
  if (graph->block != 0 || graph->bytes == 0) return CUDA_SUCCESS;
  return Take(&graph->block, graph->bytes, graph->device, nullptr);
}

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *granularity = kGranularity;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                             unsigned long long) {
  return Take(address, size, kAddressesOnly, nullptr);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t) { return Give(address); }

// A handle is the address of a block. It lives while it has a reference or a mapping.
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  if (size % kGranularity != 0) return CUDA_ERROR_INVALID_VALUE;
  const int device = DeviceAt(properties->location);
  TRACED(cuMemCreate, Take(handle, size, device, nullptr), handle, size, properties, flags);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle* handle, void* address) {
  TRACED(cuMemRetainAllocationHandle, RetainHandle(handle, address), handle, address);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  TRACED(cuMemRelease, GiveAnywhere(handle), handle);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  TRACED(cuMemMap, MapHandle(address, handle), address, size, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  TRACED(cuMemUnmap, UnmapRange(address, size), address, size);
}

}  // extern "C"
}  // namespace cuda_double
