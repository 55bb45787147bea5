// Reads a field, which a periodic mesh holds, at each particle. Each axis takes `order` mesh points, with tent weights.

extern "C" __global__ void field(const float4 *position, const float *mesh, float *value, int n, int side, int order,
                                 float density) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = position[i];
  float x = p.x * density + side, y = p.y * density + side, z = p.z * density + side;
  auto first = [=](float at) { return (int)at - (order - 1) / 2; };
  auto weight = [=](float at, int point) { return order - 2 * fabsf(at - point); };
  float sum = 0;
  for (int a = first(x); a < first(x) + order; a++)
    for (int b = first(y); b < first(y) + order; b++)
      for (int c = first(z); c < first(z) + order; c++)
        sum += weight(x, a) * weight(y, b) * weight(z, c) * mesh[(a % side * side + b % side) * side + c % side];
  value[i] = sum;
}
