// The kernels of runner/probes.py.

// Timed from outside, this gives the clock rate; with no cycles, the cost of a launch.
extern "C" __global__ void probe_spin(long long cycles) {
  for (long long start = clock64(); clock64() - start < cycles;) {
  }
}

// Reads all of `zeros`. The store never happens, and keeps the loads alive.
extern "C" __global__ void probe_read(uint4 *zeros, size_t length) {
  unsigned seen = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < length; i += gridDim.x * blockDim.x) {
    uint4 words = zeros[i];
    seen |= words.x | words.y | words.z | words.w;
  }
  if (seen)
    zeros->x = seen;
}
