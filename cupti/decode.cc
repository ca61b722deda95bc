#include "cupti/decode.h"

#include <cupti.h>

#include <array>
#include <cstddef>

namespace tfmemtrace::cupti {
namespace {

using cuda::AllocationProperties;
using cuda::Effect;
using enum Effect::Kind;

// The preload is built without these headers.
static_assert(cuda::kSuccess == CUDA_SUCCESS && cuda::kSuccess == cudaSuccess);
static_assert(cuda::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY &&
              cuda::kOutOfMemory == cudaErrorMemoryAllocation);
static_assert(cuda::kNoDevice == CUDA_ERROR_NO_DEVICE && cuda::kNoDevice == cudaErrorNoDevice);
static_assert(AllocationProperties::kOnDevice == CU_MEM_LOCATION_TYPE_DEVICE);
static_assert(offsetof(AllocationProperties, location_type) ==
              offsetof(CUmemAllocationProp, location.type));
static_assert(offsetof(AllocationProperties, location_id) ==
              offsetof(CUmemAllocationProp, location.id));

template <typename Parameters>
const Parameters& As(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

template <typename Parameters, Effect::Kind kKind>
Effect Device(const void* parameters) {
  return {kKind, As<Parameters>(parameters).dptr, As<Parameters>(parameters).bytesize};
}

template <typename Parameters>
Effect Pinned(const void* parameters) {
  return {kAllocatePinned, As<Parameters>(parameters).pp, As<Parameters>(parameters).bytesize};
}

template <typename Parameters>
Effect Free(const void* parameters) {
  return {.kind = kFree, .address = As<Parameters>(parameters).dptr};
}

Effect Pitched(const void* parameters) {
  const auto& call = As<cuMemAllocPitch_v2_params>(parameters);
  return {kAllocate, call.dptr, call.WidthInBytes, call.Height, call.pPitch};
}

Effect FreePinned(const void* parameters) {
  const auto& call = As<cuMemFreeHost_params>(parameters);
  return {.kind = kFree, .address = reinterpret_cast<uintptr_t>(call.p)};
}

Effect Create(const void* parameters) {
  const auto& call = As<cuMemCreate_params>(parameters);
  return {.kind = kCreate, .result = call.handle, .size = call.size, .properties = call.prop};
}

Effect Release(const void* parameters) {
  return {.kind = kRelease, .handle = As<cuMemRelease_params>(parameters).handle};
}

Effect Map(const void* parameters) {
  const auto& call = As<cuMemMap_params>(parameters);
  return {.kind = kMap, .address = call.ptr, .handle = call.handle};
}

Effect Unmap(const void* parameters) {
  const auto& call = As<cuMemUnmap_params>(parameters);
  return {.kind = kUnmap, .size = call.size, .address = call.ptr};
}

#define ID(name) CUPTI_DRIVER_TRACE_CBID_##name

constexpr auto kCalls = std::to_array<DriverCall>({
    {ID(cuMemAlloc_v2), Device<cuMemAlloc_v2_params, kAllocate>},
    {ID(cuMemAllocManaged), Device<cuMemAllocManaged_params, kAllocate>},
    {ID(cuMemAllocPitch_v2), Pitched},
    {ID(cuMemFree_v2), Free<cuMemFree_v2_params>},

    {ID(cuMemAllocHost_v2), Pinned<cuMemAllocHost_v2_params>},
    {ID(cuMemHostAlloc), Pinned<cuMemHostAlloc_params>},
    {ID(cuMemHostAlloc_v2), Pinned<cuMemHostAlloc_params>},  // It has no struct of its own.
    {ID(cuMemFreeHost), FreePinned},

    {ID(cuMemAllocAsync), Device<cuMemAllocAsync_params, kAllocateAsync>},
    {ID(cuMemAllocAsync_ptsz), Device<cuMemAllocAsync_ptsz_params, kAllocateAsync>},
    {ID(cuMemAllocFromPoolAsync), Device<cuMemAllocFromPoolAsync_params, kAllocateAsync>},
    {ID(cuMemAllocFromPoolAsync_ptsz), Device<cuMemAllocFromPoolAsync_ptsz_params, kAllocateAsync>},
    {ID(cuMemFreeAsync), Free<cuMemFreeAsync_params>},
    {ID(cuMemFreeAsync_ptsz), Free<cuMemFreeAsync_ptsz_params>},

    {ID(cuMemCreate), Create},
    {ID(cuMemRelease), Release},
    {ID(cuMemMap), Map},
    {ID(cuMemUnmap), Unmap},
});

}  // namespace

std::span<const DriverCall> DriverCalls() { return kCalls; }

}  // namespace tfmemtrace::cupti
