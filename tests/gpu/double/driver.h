// A stand-in for NVIDIA's driver, enough for a CUDA build of TensorFlow to allocate, copy and free.
// Streams finish at once and kernels do nothing. Device addresses cannot be read: their contents
// live elsewhere, so a profiler that follows a device pointer crashes.
//
// CUDA_DOUBLE_DEVICES is the number of devices (1, and at most 3), and each has 1 GiB.
#pragma once

#include <cuda.h>
#include <cupti_callbacks.h>

#include <cstdint>

struct CUctx_st {
  int device = 0;
  int users = 0;
};

namespace cuda_double {

inline constexpr size_t kDeviceSize = size_t{1} << 30;

CUcontext CurrentContext();
size_t BytesInUse(int device);

// Where the contents of an address are.
void* Contents(CUdeviceptr address);

void FreeBlocksOf(CUcontext context);

// Passes an event to the CUPTI double, if it is listening.
void Tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace cuda_double

extern "C" void CudaDoubleListen(CUpti_CallbackFunc listener);
