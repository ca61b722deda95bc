// Leaks device memory from one line, and frees what it takes on another.
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstdio>

int main() {
  constexpr size_t kMiB = 1 << 20;
  for (int step = 0; step < 100; ++step) {
    void* scratch = nullptr;
    void* kept = nullptr;
    cudaError_t status = cudaMalloc(&scratch, 8 * kMiB);
    if (status == cudaSuccess) status = cudaMalloc(&kept, 2 * kMiB);  // LEAK
    if (status == cudaSuccess) status = cudaFree(scratch);
    if (status != cudaSuccess) {
      std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
      return 1;
    }
    usleep(30'000);
  }
}
