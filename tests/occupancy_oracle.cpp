// Answers lines of "sm max-warps shared-per-sm threads registers static-shared" with the resident
// blocks by NVIDIA's occupancy calculator. A test in src/machine/occupancy.rs asks.

#include <climits>
#include <cstdio>

#include <cuda_occupancy.h>

int main() {
  int Sm, MaxWarps, SharedPerSm, Threads, Registers, StaticShared;
  while (scanf("%d %d %d %d %d %d", &Sm, &MaxWarps, &SharedPerSm, &Threads, &Registers,
               &StaticShared) == 6) {
    cudaOccDeviceProp Gpu;
    Gpu.computeMajor = Sm / 10;
    Gpu.computeMinor = Sm % 10;
    Gpu.warpSize = 32;
    Gpu.numSms = 1;
    Gpu.maxThreadsPerBlock = 1024;
    Gpu.maxThreadsPerMultiprocessor = MaxWarps * 32;
    Gpu.regsPerBlock = Gpu.regsPerMultiprocessor = 64 * 1024;
    Gpu.sharedMemPerBlock = 48 * 1024;
    Gpu.sharedMemPerMultiprocessor = SharedPerSm;
    Gpu.reservedSharedMemPerBlock = Sm >= 80 ? 1024 : 0;
    Gpu.sharedMemPerBlockOptin = SharedPerSm - Gpu.reservedSharedMemPerBlock;

    cudaOccFuncAttributes Kernel;
    Kernel.maxThreadsPerBlock = INT_MAX;
    Kernel.numRegs = Registers;
    Kernel.sharedSizeBytes = StaticShared;

    cudaOccDeviceState State;
    cudaOccResult Result;
    if (cudaOccMaxActiveBlocksPerMultiprocessor(&Result, &Gpu, &Kernel, &State, Threads, 0))
      return 1;
    printf("%d\n", Result.activeBlocksPerMultiprocessor);
  }
}
