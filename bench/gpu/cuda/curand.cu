// Each thread seeds a generator of its own from the random input, and draws its share of the
// output.
#include "job.cuh"
#include <curand_kernel.h>

constexpr int BLOCK = 256;

struct XorwowNormal {
  using State = curandStateXORWOW_t;
  using Scalar = float;
  using Draw = float;
  static __device__ Draw draw(State *state) { return curand_normal(state); }
};

struct PhiloxLogNormal {
  using State = curandStatePhilox4_32_10_t;
  using Scalar = double;
  using Draw = double2;
  static __device__ Draw draw(State *state) { return curand_log_normal2_double(state, 0.5, 0.75); }
};

template <class Generator>
__global__ void generate(const unsigned long long *seeds, typename Generator::Draw *draws, int n) {
  int thread = blockIdx.x * blockDim.x + threadIdx.x;
  typename Generator::State state;
  curand_init(seeds[thread], 0, 0, &state);
  for (int i = thread; i < n; i += gridDim.x * blockDim.x)
    draws[i] = Generator::draw(&state);
}

template <class Generator> cudaError_t launch(const Job &job) {
  using Scalar = typename Generator::Scalar;
  using Draw = typename Generator::Draw;
  int n = job.integer("n"), blocks = job.integer("threads") / BLOCK;
  auto *seeds = job.array<unsigned long long>("seeds", blocks * BLOCK);
  auto *draws = reinterpret_cast<Draw *>(job.array<Scalar>("draws", n));
  if (job.scratch)
    generate<Generator><<<blocks, BLOCK>>>(seeds, draws, n / (sizeof(Draw) / sizeof(Scalar)));
  return cudaGetLastError();
}

WORKLOAD(curand_xorwow_normal) { return launch<XorwowNormal>(job); }
WORKLOAD(curand_philox_lognormal) { return launch<PhiloxLogNormal>(job); }
