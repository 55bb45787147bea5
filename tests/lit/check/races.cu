// Each race is found once, and with its barrier there is none.
// RUN: %check %s --block-dim 64 | FileCheck %s --implicit-check-not=warning[
// RUN: %check %s | grep -c 'warning.shared-race' | grep -x 6
// RUN: %check %s --block-dim 64 -D FIXED | count 0
// RUN: %check %s -D FIXED | count 0

#include "cuda.h"

#ifdef FIXED
#define BARRIER __syncthreads()
#define WARP_BARRIER __nvvm_bar_warp_sync(-1)
#else
#define BARRIER
#define WARP_BARRIER
#endif

// CHECK-DAG: warning[shared-race]: thread {{[0-9]+}} reads byte {{[0-9]+}} of 'reversed', which thread {{[0-9]+}} writes with no barrier between
KERNEL reverse(int *data) {
  SHARED int reversed[64];
  reversed[X] = data[X];
  BARRIER;
  data[X] = reversed[63 - X];
}

// CHECK-DAG: warning[shared-race]: {{.*}} writes {{.*}} 'tile', which {{.*}} reads
// CHECK-DAG: help: put __syncthreads() at the end of the loop's body
KERNEL back_edge(int *data, int trips) {
  SHARED int tile[64];
  int sum = 0;
  for (int trip = 0; trip < trips; trip++) {
    tile[X] = data[trip * 64 + X];
    __syncthreads();
    sum += tile[X ^ 32];
    BARRIER;
  }
  data[X] = sum;
}

// CHECK-DAG: warning[shared-race]: {{.*}} 'partial'
// CHECK-DAG: help: the lanes of a warp do not run in step
KERNEL in_step(int *data) {
  SHARED volatile int partial[64];
  partial[X] = data[X];
  WARP_BARRIER;
  data[X] = partial[X ^ 1];
}

struct __attribute__((aligned(16))) Four {
  float x, y, z, w;
};

// CHECK-DAG: warning[shared-race]: {{.*}} 'table', {{.*}} where the data makes the index 0
KERNEL looked_up(const Four *given, int count, const int *kinds, float *out) {
  SHARED Four table[64];
  if (X < count)
    table[X] = given[X];
  BARRIER;
  out[X] = table[kinds[X]].x;
}

// CHECK-DAG: warning[shared-race]: {{.*}} reads {{.*}} 'bins'
KERNEL histogram(int *data) {
  SHARED int bins[64];
  bins[X] = 0;
  __syncthreads();
  __nvvm_atom_add_gen_i(&bins[data[X]], 1);
  BARRIER;
  data[X] = bins[X];
}

// CHECK-DAG: warning[shared-race]: {{.*}} 'chosen'
KERNEL broadcast(int *data) {
  SHARED volatile int chosen[1];
  if (X == 0)
    *(int *)chosen = data[BLOCK];
  BARRIER;
  data[64 + X] = chosen[0];
}

// Where a part of the memory starts at an unknown place, an unknown index shows nothing.
KERNEL two_parts(int *data, int size, int index) {
  extern SHARED int both[];
  both[size + X] = data[X];
  __syncthreads();
  both[X] = both[size + index];
  __syncthreads();
  data[X] = both[X ^ 1];
}

KERNEL own_elements(int *data, int trips) {
  SHARED volatile int own[64];
  for (int trip = 0; trip < trips; trip++)
    own[X] += data[trip];
  data[X] = own[X];
}
