#include "cuda.h"

KERNEL wide(float *out) { out[X] = out[X] * 0.3; }
