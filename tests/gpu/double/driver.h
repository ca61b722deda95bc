// A stand-in for NVIDIA's driver, enough for a CUDA build of TensorFlow to allocate, copy and free.
// Streams finish at once and kernels do nothing. Device addresses cannot be read: their contents
// live elsewhere, so a profiler that follows a device pointer crashes.
//
// CUDA_DOUBLE_DEVICES is the number of devices (1, and at most 3), of CUDA_DOUBLE_GIB each (1).
// CUDA_VISIBLE_DEVICES picks and orders them by number. A primary context takes
// CUDA_DOUBLE_CONTEXT_MIB of its device (0), and as many milliseconds to make.
// A call from inside a CUPTI callback aborts, where the real one may hang.
#pragma once

#include <cuda.h>
#include <cupti_callbacks.h>

#include <cstdint>
#include <vector>

struct CUctx_st {
  int device = 0;
  int users = 0;
};

struct CUstream_st {
  int device = 0;
  bool capturing = false;
  size_t captured = 0;  // The bytes of its allocation nodes.
};

struct CUgraph_st {
  int device = 0;
  size_t bytes = 0;
  CUdeviceptr block = 0;  // From its first launch on.
};

struct CUmemPoolHandle_st {
  int device = 0;
};

namespace cuda_double {

inline constexpr int kHost = -1;

size_t DeviceSize();
CUcontext CurrentContext();
size_t BytesInUse(int device);  // With those of others.
size_t BytesOfOthers(int device);
size_t BytesOfContext(int device);
size_t ReleaseThreshold();  // How much freed memory a device's pools keep.

// The machine's number for each of CUDA's devices.
std::vector<int> VisibleDevices();

// Null for the default streams, whose handles are small numbers.
inline CUstream_st* Made(CUstream stream) {
  return stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ? nullptr : stream;
}

void AbortInCallback();

// Where the contents of an address are.
void* Contents(CUdeviceptr address);

void FreeBlocksOf(CUcontext context);

// Passes an event to the CUPTI double, if it is listening.
void Tell(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace cuda_double

extern "C" void CudaDoubleListen(CUpti_CallbackFunc listener);

// Another process now has this much of the device, or of the pinned memory with kHost.
extern "C" void CudaDoubleSetOthers(int device, size_t bytes);
