#include "device.h"

KERNEL past_end(int *a, int n) {
  a[(int)GLOBAL_ID + n] = 1; // past end
}
KERNEL misaligned(char *a, int n) {
  *(int *)(a + n) = 1; // misaligned
}
KERNEL past_shared(int *a, int n) {
  __shared__ int first[32], second[32];
  second[threadIdx.x] = n;
  first[threadIdx.x + n] = 1; // past shared
  __syncthreads();
  a[threadIdx.x] = first[31 - threadIdx.x] + second[31 - threadIdx.x];
}
KERNEL past_dynamic(int *a) {
  extern __shared__ volatile int dynamic[];
  dynamic[threadIdx.x] = 1; // past dynamic
}
KERNEL stack(int *a, int n, int m) {
  volatile int slots[8];
  slots[n] = 1; // stack write
  a[0] = slots[m]; // stack read
}
KERNEL trap(int *a) {
  if (GLOBAL_ID == 70)
    asm volatile("trap;"); // trap
}
KERNEL assertion(int *a) {
  if (threadIdx.x == 3)
    __assertfail("i < n", "mine.cu", 12, "f", 1);
}
__device__ __noinline__ int descend(int n) { return n ? descend(n - 1) % 7 + descend(0) : 1; }
KERNEL overflow(int *a) { a[0] = descend(a[0]); }

KERNEL two_barriers(int *a) {
  if (threadIdx.x < 32)
    asm volatile("bar.sync 1, 64;"); // first barrier
  else
    asm volatile("bar.sync 2, 64;"); // second barrier
}
KERNEL missing_lanes(int *a) {
  if (threadIdx.x < 16)
    a[0] = __nvvm_shfl_sync_idx_i32(~0u, a[1], 0, 31); // shuffle
  __syncthreads();
}
KERNEL lock_kept(int *lock) {
  while (atomicCAS(lock, 0, 1)) {} // spin
}
KERNEL flag_never_set(int *a) {
  __shared__ volatile int flag;
  flag = 0;
  while (!flag) {} // flag
}
KERNEL endless(int *a) {
  asm volatile("again: bra again;"); // endless
}
KERNEL counting(int *a) {
  asm volatile("{ .reg .u32 i; again: add.u32 i, i, 1; bra again; }"); // counting
}

KERNEL copy(int *to, int *from) {
  to[GLOBAL_ID] = from[GLOBAL_ID]; // copy
}
KERNEL exchange(int *a, int partner, int order) {
  __shared__ int tile[64];
  tile[threadIdx.x] = threadIdx.x + 1; // fill
  if (order == 1)
    __syncwarp();
  if (order == 2)
    __syncthreads();
  a[threadIdx.x] = tile[threadIdx.x ^ partner]; // use
}
KERNEL refill(int *a, int rounds) {
  __shared__ int tile[64];
#pragma nounroll
  for (int i = 1; i <= rounds; ++i) {
    tile[threadIdx.x] = i; // refill
    __syncthreads();
    a[threadIdx.x] += tile[63 - threadIdx.x]; // reuse
  }
}
KERNEL padded(int *a) {
  __shared__ volatile int word;
  *(volatile char *)&word = 1;
  a[0] = word;
}
KERNEL read_only(int *a, int n) {
  int x = __nvvm_ldg_i(a + GLOBAL_ID); // nc
  a[GLOBAL_ID + n] = x + 1; // overwrite
}
KERNEL unawaited(int *a, int waits) {
  __shared__ int tile[32];
  tile[threadIdx.x] = 0;
  asm volatile("{ .reg .u64 s; cvta.to.shared.u64 s, %0; cp.async.ca.shared.global [s], [%1], 4; }"
               :: "l"(tile + threadIdx.x), "l"(a + threadIdx.x) : "memory");
  if (waits)
    asm volatile("cp.async.wait_all;" ::: "memory");
  a[threadIdx.x] = tile[threadIdx.x] + 1; // early
}

KERNEL __attribute__((launch_bounds(128))) bounded(int *a) {}
KERNEL heavy(float *a, int n) {
  float sums[100] = {};
  for (int i = 0; i < n; ++i)
#pragma unroll
    for (int j = 0; j < 100; ++j)
      sums[j] = sums[j] * sums[(j + 1) % 100] + a[j];
#pragma unroll
  for (int j = 0; j < 100; ++j)
    a[j] = sums[j];
}
KERNEL lacking(int *a) {
  a[0] = 1;
  if (a[1])
    asm volatile("wgmma.fence.sync.aligned;");
}
