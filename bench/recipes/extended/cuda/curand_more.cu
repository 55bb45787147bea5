#include <curand_kernel.h>
#define KERNEL(name, State, T, draw)                                                               \
  extern "C" __global__ void name(State *states, T *out, int n, double mean) {                     \
    int thread = blockIdx.x * blockDim.x + threadIdx.x;                                            \
    State s = states[thread];                                                                      \
    for (int i = thread; i < n; i += gridDim.x * blockDim.x)                                       \
      out[i] = draw;                                                                               \
    states[thread] = s;                                                                            \
  }
KERNEL(philox_uniform2d, curandStatePhilox4_32_10_t, double2, curand_uniform2_double(&s))
KERNEL(philox_lognormal4, curandStatePhilox4_32_10_t, float4, curand_log_normal4(&s, mean, 2.f))
KERNEL(philox_normal, curandStatePhilox4_32_10_t, float, curand_normal(&s))
KERNEL(mrg_poisson, curandStateMRG32k3a, unsigned, curand_poisson(&s, mean))
KERNEL(mrg_lognormal2d, curandStateMRG32k3a, double2, curand_log_normal2_double(&s, mean, 2.0))
KERNEL(xorwow_normal2d, curandState, double2, curand_normal2_double(&s))
