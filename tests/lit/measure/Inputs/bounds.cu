#include "device.h"

struct alignas(16) Quad { float x[4]; };
KERNEL copy(float *to, float *from) { to[GLOBAL_ID] = from[GLOBAL_ID]; }
KERNEL copy_by_strides(Quad *to, Quad *from, int n) {
  for (int i = GLOBAL_ID; i < n; i += gridDim.x * blockDim.x)
    to[i] = from[i];
}
KERNEL sparse_read(float *to, float *from) { to[GLOBAL_ID] = from[GLOBAL_ID * 8]; }
KERNEL stencil(float *to, float *from, int width) {
  int i = GLOBAL_ID + width;
  to[i] = from[i - width] + from[i] + from[i + width];
}
template <typename T> __device__ void chain(T *out, int n) {
  T x = threadIdx.x, a = out[1], b = out[2];
  for (int i = 0; i < n; ++i)
#pragma unroll
    for (int j = 0; j < 64; ++j)
      x = x * a + b;
  if (x == 12345)
    out[0] = x;
}
KERNEL fma_chain(float *out, int n) { chain(out, n); }
KERNEL double_chain(double *out, int n) { chain(out, n); }
KERNEL special(float *out, int n) {
  float x = threadIdx.x;
  for (int i = 0; i < n; ++i)
    x = __nvvm_ex2_approx_ftz_f(x);
  if (x == 12345)
    out[0] = x;
}
KERNEL chase(unsigned *ring, unsigned *out, int n) {
  unsigned at = 0;
  for (int i = 0; i < n; ++i)
    at = ring[at];
  *out = at;
}
KERNEL conflicts(int *out, int n, int stride) {
  __shared__ volatile int words[1056];
  int sum = 0;
#pragma unroll 16
  for (int i = 0; i < n; ++i)
    sum += words[threadIdx.x % 32 * stride];
  if (sum == 12345)
    *out = sum;
}
// LLVM leaves it rolled, and ptxas makes copies of 4 and more trips, and one for the rest.
KERNEL unrolled_later(float *out, float *x, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i)
    sum += x[i * 32 + threadIdx.x];
  out[threadIdx.x] = sum;
}
KERNEL one_slow_warp(float *out, int n) { chain(out, threadIdx.x < 32 ? n : 0); }
KERNEL lanes_apart(float *out, int n) {
  if (threadIdx.x % 2)
    chain(out, n);
  else
    chain(out + 4, n + 1);
}
KERNEL passes(float *out, Quad *x, int n, int rounds) {
  float sum = 0;
  for (int round = 0; round < rounds; ++round)
    for (int i = GLOBAL_ID; i < n; i += gridDim.x * blockDim.x) {
      Quad quad = x[i];
      sum = sum * quad.x[0] + quad.x[1] + quad.x[2] * quad.x[3];
    }
  out[GLOBAL_ID] = sum;
}
__constant__ float table[1024];
KERNEL scattered_constants(float *out, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i)
    sum += table[(threadIdx.x + i) % 1024];
  out[GLOBAL_ID] = sum;
}
KERNEL large_stack(int n) {
  volatile float slots[512];
  for (int i = 0; i < n; ++i)
    slots[i] = i;
}
KERNEL double_buffered(float *x, int n) {
  __shared__ float tiles[64];
  for (int i = 0; i < n; ++i)
    asm volatile("{ .reg .u64 s; cvta.to.shared.u64 s, %0; cp.async.ca.shared.global [s], [%1], 4;"
                 "cp.async.commit_group; cp.async.wait_group 1; }"
                 :: "l"(tiles + i % 2 * 32 + threadIdx.x), "l"(x + i * 32 + threadIdx.x));
}
KERNEL last_block(float *out, int n) { chain(out, blockIdx.x == gridDim.x - 1 ? n : 0); }
__device__ __noinline__ void first(float *out, int n) { chain(out, n); }
__device__ __noinline__ void second(float *out, int n) { chain(out, 2 * n); }
KERNEL through_pointer(float *out, int n) {
  void (*volatile function)(float *, int) = n < 0 ? first : second;
  function(out, n);
}
KERNEL grid_barrier(int *arrived) {
  if (threadIdx.x == 0)
    for (atomicAdd(arrived, 1); *(volatile int *)arrived < gridDim.x;) {}
  __syncthreads();
}
