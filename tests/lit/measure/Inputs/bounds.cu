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
