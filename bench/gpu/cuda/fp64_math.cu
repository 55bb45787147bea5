// libdevice's double-precision functions, applied to each element.
#include "job.cuh"

constexpr int BLOCK = 256;
constexpr int ELEMENTS_PER_THREAD = 8;

struct Gamma {
  static __device__ double apply(double x, double y) { return tgamma(x) * lgamma(y); }
};
struct Bessel {
  static __device__ double apply(double x, double y) { return jn(3, x) * yn(2, y); }
};
struct Normal {
  static __device__ double apply(double x, double y) { return erfcinv(x) * normcdf(y); }
};

template <class Function>
__global__ void map(const double *__restrict__ x, const double *__restrict__ y,
                    double *__restrict__ results, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    results[i] = Function::apply(x[i], y[i]);
}

template <class Function> cudaError_t launch(const Job &job) {
  int n = job.integer("n"), blocks = n / (BLOCK * ELEMENTS_PER_THREAD) + 1;
  double *x = job.array<double>("x", n), *y = job.array<double>("y", n);
  double *results = job.array<double>("results", n);
  if (job.scratch)
    map<Function><<<blocks, BLOCK>>>(x, y, results, n);
  return cudaGetLastError();
}

WORKLOAD(fp64_gamma) { return launch<Gamma>(job); }
WORKLOAD(fp64_bessel) { return launch<Bessel>(job); }
WORKLOAD(fp64_normal) { return launch<Normal>(job); }
