// The driver double's memory, with the callbacks that CUPTI would send for it.
#include <cupti.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "tests/gpu/double/driver.h"

namespace cuda_double {
namespace {

constexpr size_t kSpace = 8 * kDeviceSize;
constexpr size_t kAlignment = 512;
constexpr int kHost = -1;
constexpr int kAddressesOnly = -2;

struct Block {
  size_t size;
  int device;
  CUcontext context;
};

// The real driver's mappings are of a device file, which a preload does not take for heap.
uintptr_t Reserve(int protection) {
  return syscall(SYS_mmap, nullptr, kSpace, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                 -1, 0);
}

const uintptr_t g_unreadable = Reserve(PROT_NONE);
const uintptr_t g_contents = Reserve(PROT_READ | PROT_WRITE);
std::recursive_mutex g_mutex;
auto& g_blocks = *new std::map<CUdeviceptr, Block>;  // TensorFlow frees during exit.

size_t RoundUp(size_t size) { return (size + kAlignment - 1) / kAlignment * kAlignment; }

// First fit, so that addresses are reused.
CUresult Take(CUdeviceptr* result, size_t size, int device, CUcontext context) {
  const std::lock_guard lock(g_mutex);
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (device != kAddressesOnly && size > kDeviceSize - BytesInUse(device))
    return CUDA_ERROR_OUT_OF_MEMORY;
  CUdeviceptr start = g_unreadable;
  for (const auto& [address, block] : g_blocks) {
    if (block.device == kHost || address < start) continue;
    if (address - start >= size) break;
    start = address + RoundUp(block.size);
  }
  // Pinned memory is on the heap, to show that it does not count there too.
  if (device == kHost)
    start = reinterpret_cast<uintptr_t>(aligned_alloc(kAlignment, RoundUp(size)));
  g_blocks[start] = {size, device, context};
  *result = start;
  return CUDA_SUCCESS;
}

CUresult OnDevice(CUdeviceptr* result, size_t size, bool ends_with_context = true) {
  CUcontext context = CurrentContext();
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return Take(result, size, context->device, ends_with_context ? context : nullptr);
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
  if (on_host) std::free(reinterpret_cast<void*>(address));
  g_blocks.erase(found);
  return CUDA_SUCCESS;
}

template <typename Body>
CUresult Traced(CUpti_CallbackId id, const void* parameters, Body body) {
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

size_t BytesInUse(int device) {
  const std::lock_guard lock(g_mutex);
  size_t bytes = 0;
  for (const auto& [address, block] : g_blocks) bytes += block.device == device ? block.size : 0;
  return bytes;
}

void* Contents(CUdeviceptr address) {
  const bool on_device = address - g_unreadable < kSpace;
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

#define ASYNC_CALLS(suffix)                                                                    \
  CUresult cuMemAllocAsync##suffix(CUdeviceptr* block, size_t size, CUstream stream) {         \
    TRACED(cuMemAllocAsync##suffix, OnDevice(block, size, false), block, size, stream);        \
  }                                                                                            \
  CUresult cuMemAllocFromPoolAsync##suffix(CUdeviceptr* block, size_t size, CUmemoryPool pool, \
                                           CUstream stream) {                                  \
    TRACED(cuMemAllocFromPoolAsync##suffix, OnDevice(block, size, false), block, size, pool,   \
           stream);                                                                            \
  }                                                                                            \
  CUresult cuMemFreeAsync##suffix(CUdeviceptr block, CUstream stream) {                        \
    TRACED(cuMemFreeAsync##suffix, Give(block), block, stream);                                \
  }
ASYNC_CALLS()
ASYNC_CALLS(_ptsz)

CUresult cuMemGetAllocationGranularity(size_t* granularity, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *granularity = kAlignment;
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t, CUdeviceptr,
                             unsigned long long) {
  return Take(address, size, kAddressesOnly, nullptr);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t) { return Give(address); }

// A handle is the address of a block. Mappings are not modelled, beyond their callbacks.
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  const CUmemLocation& where = properties->location;
  const int device = where.type == CU_MEM_LOCATION_TYPE_DEVICE ? where.id : kHost;
  TRACED(cuMemCreate, Take(handle, size, device, nullptr), handle, size, properties, flags);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  TRACED(cuMemRelease, Give(handle, Contents(handle) == reinterpret_cast<void*>(handle)), handle);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  TRACED(cuMemMap, CUDA_SUCCESS, address, size, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  TRACED(cuMemUnmap, CUDA_SUCCESS, address, size);
}

}  // extern "C"
}  // namespace cuda_double
