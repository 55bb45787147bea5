#include "blend.cuh"

#include <cstdio>

int main() {
  constexpr int Count = BlockSize * PerThread;
  float *a = nullptr;
  cudaError_t status = cudaMallocManaged(&a, 2 * Count * sizeof(float));
  if (status == cudaSuccess) {
    for (int index = 0; index < 2 * Count; ++index)
      a[index] = index < Count ? 0.0f : 8.0f;
    blend<<<1, BlockSize>>>(0.25f, a, a + Count);
    status = cudaDeviceSynchronize();
  }
  if (status != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    return 1;
  }
  std::printf("0 and 8 became %g and %g\n", a[0], a[Count]);
}
