#define THREAD __nvvm_read_ptx_sreg_tid_x()

extern "C" __attribute__((global)) void rows(const float *in, float *out, int count) {
  float sums[40] = {};
  for (int step = THREAD; step < count; step += 32) {
#pragma unroll
    for (int row = 0; row < 40; ++row)
      sums[row] += in[row * count + step];
  }
  if (THREAD < 16)
    __syncthreads();
#pragma unroll
  for (int row = 0; row < 40; ++row)
    out[row * 32 + THREAD] = sums[row];
}
