#pragma once

constexpr int BlockSize = 256;
constexpr int PerThread = 4;

/// Moves each pair of elements towards one another, by the share `rate` of their distance.
__global__ void blend(float rate, float *__restrict__ a, float *__restrict__ b);
