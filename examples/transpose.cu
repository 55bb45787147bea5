// Transposes a square matrix, one tile of 32 by 32 for each block of 32 by 8 threads.
#ifndef PADDING
#define PADDING 0
#endif

extern "C" __global__ void transpose(const float *in, float *out, int size) {
  __shared__ float tile[32][32 + PADDING];
  int x = threadIdx.x, left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (int y = threadIdx.y; y < 32; y += 8)
    tile[y][x] = in[(top + y) * size + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < 32; y += 8)
    out[(left + y) * size + top + x] = tile[x][y];
}
