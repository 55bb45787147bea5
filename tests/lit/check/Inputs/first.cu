#include "cuda.h"

KERNEL rarely(float *out, int trips) {
  for (int trip = 0; trip < trips; trip++)
    out[X * STRIDE + trip * 4096] = 0;
}

KERNEL often(float *out) { out[X * 16] = 1; }
