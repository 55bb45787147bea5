// Kernels as application programmers write them, without a library.
extern "C" __global__ void stencil(const float *__restrict__ in, float *__restrict__ out,
                                   const float *__restrict__ c, int nx, int ny, int nz) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 4 || y < 4 || x >= nx - 4 || y >= ny - 4)
    return;
  for (int z = 4; z < nz - 4; ++z) {
    int at = (z * ny + y) * nx + x;
    float sum = c[0] * in[at];
    for (int r = 1; r <= 4; ++r)
      sum += c[r] * (in[at - r] + in[at + r] + in[at - r * nx] + in[at + r * nx] +
                     in[at - r * nx * ny] + in[at + r * nx * ny]);
    out[at] = sum;
  }
}

extern "C" __global__ void __launch_bounds__(256)
    tiled_gemm(const float *a, const float *b, float *c, int n) {
  __shared__ float as[16][64], bs[16][64];
  int tx = threadIdx.x % 16, ty = threadIdx.x / 16;
  float sum[4][4] = {};
  for (int k0 = 0; k0 < n; k0 += 16) {
    for (int i = 0; i < 4; ++i) {
      as[tx][ty + 16 * i] = a[(blockIdx.y * 64 + ty + 16 * i) * n + k0 + tx];
      bs[ty][tx + 16 * i] = b[(k0 + ty) * n + blockIdx.x * 64 + tx + 16 * i];
    }
    __syncthreads();
    for (int k = 0; k < 16; ++k)
      for (int i = 0; i < 4; ++i)
        for (int j = 0; j < 4; ++j)
          sum[i][j] += as[k][ty * 4 + i] * bs[k][tx * 4 + j];
    __syncthreads();
  }
  for (int i = 0; i < 4; ++i)
    for (int j = 0; j < 4; ++j)
      c[(blockIdx.y * 64 + ty * 4 + i) * n + blockIdx.x * 64 + tx * 4 + j] = sum[i][j];
}

extern "C" __global__ void lattice_step(const float *__restrict__ from, float *__restrict__ to,
                                        int nx, int ny, float omega, int rows) {
  const int dx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, dy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  for (int y = blockIdx.y * rows; y < (blockIdx.y + 1) * rows; ++y) {
    float f[9], density = 0, ux = 0, uy = 0;
    for (int q = 0; q < 9; ++q) {
      f[q] = from[(q * ny + y - dy[q]) * nx + x - dx[q]];
      density += f[q], ux += dx[q] * f[q], uy += dy[q] * f[q];
    }
    ux /= density, uy /= density;
    for (int q = 0; q < 9; ++q) {
      float u = 3 * (dx[q] * ux + dy[q] * uy), weight = q ? q < 5 ? 1.f / 9 : 1.f / 36 : 4.f / 9;
      float rest = weight * density * (1 + u + u * u / 2 - 1.5f * (ux * ux + uy * uy));
      to[(q * ny + y) * nx + x] = f[q] + omega * (rest - f[q]);
    }
  }
}

extern "C" __global__ void gravity(const double4 *bodies, double3 *force, int n) {
  __shared__ double4 tile[128];
  double4 self = bodies[blockIdx.x * 128 + threadIdx.x];
  double3 sum = {};
  for (int first = 0; first < n; first += 128) {
    tile[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < 128; ++j) {
      double x = tile[j].x - self.x, y = tile[j].y - self.y, z = tile[j].z - self.z;
      double r = rsqrt(x * x + y * y + z * z + 1e-9), pull = tile[j].w * r * r * r;
      sum.x += x * pull, sum.y += y * pull, sum.z += z * pull;
    }
    __syncthreads();
  }
  force[blockIdx.x * 128 + threadIdx.x] = sum;
}

#define MAP(name, formula)                                                                         \
  extern "C" __global__ void name(const double *a, const double *b, double *out, int n) {          \
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {      \
      double x = a[i], y = b[i];                                                                   \
      out[i] = formula;                                                                            \
    }                                                                                              \
  }
MAP(bessel, j0(x) + y1(y))
MAP(option, x *normcdf(log(x / y) / sqrt(y)) - y * exp(-x) * normcdf(log(y)))
MAP(tangents, tan(x) * asinh(y) + erfcx(x))
