// The calls for which the doubles have nothing to do. No CUDA header is included, so that they can
// be defined without their parameters.
#define SUCCEEDS(name) \
  extern "C" int name() { return 0; }

#if defined(DRIVER)
SUCCEEDS(cuCtxSynchronize)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)
SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuMemSetAccess)
SUCCEEDS(cuMemsetD32_v2)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize)
SUCCEEDS(cuStreamWaitEvent)
#elif defined(RUNTIME)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaRegisterFatBinary)
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaLaunchKernel)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaPeekAtLastError)
#elif defined(NVML)
SUCCEEDS(nvmlInit_v2)
SUCCEEDS(nvmlShutdown)
extern "C" const char* nvmlErrorString() { return "refused"; }
#endif
