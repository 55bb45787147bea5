// Local memory, doubles, masks, and the places that findings get.
// RUN: %check %s | FileCheck %s --implicit-check-not=warning[ --implicit-check-not=fixed

#include "cuda.h"

// CHECK-DAG: warning[local-memory]: 'counts', a variable of 64 bytes, stays in local memory
// CHECK-DAG: an index that is known only at run time comes from here
KERNEL indexed(int *data) {
  int counts[16] = {};
  for (int i = 0; i < 100; i++)
    counts[data[i * 32 + X] & 15]++;
  data[X] = counts[data[X] & 15];
}

// CHECK-DAG: warning[accidental-double]: the constant 0.1 makes arithmetic on float compute in double
KERNEL scaled(float *data) { data[X] = data[X] * 0.1; }

KERNEL scaled_fixed(float *data, double *wide) {
  data[X] = data[X] * 0.1f;
  wide[X] = data[X] * 0.1;
}

// CHECK-DAG: warning[divergent-warp-op]: a further condition keeps lanes of a ballot from
KERNEL narrowed(int *data) {
  int value = data[X];
  unsigned mask = __nvvm_vote_ballot_sync(-1, value > 0);
  if (value > 0 && data[X + 1024] > 0)
    data[X] = __nvvm_shfl_sync_down_i32(mask, value, 1, 31);
}

KERNEL narrowed_fixed(int *data) {
  int value = data[X];
  unsigned mask = __nvvm_vote_ballot_sync(-1, value > 0);
  if (value > 0)
    data[X] = __nvvm_shfl_sync_down_i32(mask, value, 1, 31);
}

// One finding, for two instances and four unrolled trips.
// CHECK-DAG: warning[uncoalesced-access]: a warp's global store touches 32 sectors
template <int Value> KERNEL rows(int *data) {
  for (int i = 0; i < 4; i++)
    data[X * 256 + i * 16] = Value;
}
template KERNEL rows<1>(int *);
template KERNEL rows<2>(int *);

// CHECK-DAG: warning[uncoalesced-access]: a warp's global load touches 32 sectors
KERNEL by_asm(int *data) {
  int value;
  asm("ld.global.b32 %0, [%1];" : "=r"(value) : "l"(data + (X & 31) * 64));
  data[X] = value;
}

DEVICE void unreached_fixed(int *data) { data[X * 256] = 0; }

KERNEL silenced_fixed(int *data) {
  data[X * 256] = 0; // heddle: allow(uncoalesced-access)
  // heddle: allow
  data[X * 512 + 100] = 0;
}
