#include "blend.cuh"

__global__ void blend(float rate, float *__restrict__ a, float *__restrict__ b) {
  int first = blockIdx.x * BlockSize * PerThread + threadIdx.x;
  for (int step = 0; step < PerThread; ++step) {
    int index = first + step * BlockSize;
    float change = rate * (b[index] - a[index]);
    a[index] += change;
    b[index] -= change;
  }
}
