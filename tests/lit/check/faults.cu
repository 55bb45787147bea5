// Each fault is found, and its corrected twin is passed over in silence.
// DEFINE: %{clang} = clang -x cuda -nocudainc -nocudalib --cuda-feature=+ptx88 --cuda-gpu-arch=sm_90 --cuda-device-only -O3 -w -S %s
// RUN: %{clang} -gline-tables-only -emit-llvm -o %t.ll
// RUN: %status 1 heddle check %t.ll --block-dim 32,32 | FileCheck %s --implicit-check-not=warning[ --implicit-check-not=error[
//
// Without a block shape nothing is proved, so nothing is an error unless it is denied.
// RUN: heddle check %t.ll --json | FileCheck %s --check-prefix=JSON --implicit-check-not='"error"' --implicit-check-not=fixed
// RUN: %status 1 heddle check %t.ll --deny bank-conflict --allow divergent-barrier,divergent-warp-op,uncoalesced-access | FileCheck %s --check-prefix=DENIED --implicit-check-not=warning[
//
// RUN: %{clang} -fpass-plugin=%plugin -Rpass-analysis=heddle-check -mllvm -heddle-check-allow=divergent-barrier -o /dev/null 2>&1 | FileCheck %s --check-prefix=CLANG --implicit-check-not=divergent-barrier]
// RUN: not %opt -passes=heddle-check -heddle-check-deny=bank-conflict -disable-output %t.ll 2>&1 | FileCheck %s --check-prefix=HOST
// RUN: not %opt -passes=heddle-check -heddle-check-deny=local-memory -disable-output %t.ll 2>&1 | grep 'cannot hold local-memory'

// JSON: "kind": "divergent-barrier",
// JSON-NEXT: "level": "warning",
// JSON-NEXT: "function": "_Z7barrierPi",
// DENIED: error[bank-conflict]: a shared load has a 32-way bank conflict
// CLANG: faults.cu:{{.*}} remark: warning: a shared load has a 32-way bank conflict
// HOST: error: {{.*}}faults.cu:{{.*}} 32-way bank conflict

#include "Inputs/cuda.h"

// CHECK: error[divergent-barrier]: a barrier is reached by at most 512 of the block's 1024 threads
// CHECK-NEXT: faults.cu:[[#@LINE+8]]:5
// CHECK: | __syncthreads();
// CHECK-NEXT: | ^^^^^^^^^^^^^ in 'barrier'
// CHECK: | if (X < 16)
// CHECK-NEXT: the threads part here
// CHECK: help: move the barrier
KERNEL barrier(int *out) {
  if (X < 16)
    __syncthreads();
  out[X] = 1;
}

KERNEL barrier_fixed(int *out) {
  if (BLOCK < 16)
    __syncthreads();
  out[X] = 1;
}

// CHECK-DAG: warning[divergent-barrier]: some of the block's threads may have returned before a barrier
KERNEL barrier_in_loop(int *counts) {
  _Pragma("nounroll") for (int left = counts[X]; left > 0; --left) __syncthreads();
}

// CHECK-DAG: warning[divergent-warp-op]: some of the warp's threads may have returned before a warp operation
KERNEL shuffle(int *out) {
  if (X < 16)
    out[X] = __nvvm_shfl_sync_down_i32(-1, X, 8, 31);
}

KERNEL shuffle_fixed(int *out) {
  if (X < 16)
    out[X] = __nvvm_shfl_sync_down_i32(0xffff, X, 8, 31);
}

KERNEL whole_warp_fixed(int *out) {
  if (X / 32 == 0)
    out[X] = __nvvm_shfl_sync_down_i32(-1, X, 8, 31);
}

// CHECK-DAG: warning[uncoalesced-access]: a warp's global store touches 32 sectors where 4 would do
KERNEL strided(float *out) { out[(BLOCK * 32 + X) * 8] = 0; }

// CHECK-DAG: warning[uncoalesced-access]: the lanes of a global store are apart by a value that is not a constant
KERNEL columns(float *out, int width) { out[X * width + Y] = 0; }

KERNEL columns_fixed(float *out, int width) { out[Y * width + X] = 0; }

template <int Padding> __attribute__((device)) void transpose_tile(float *out) {
  SHARED float tile[32][32 + Padding];
  tile[Y][X] = out[Y * 32 + X];
  __syncthreads();
  out[Y * 32 + X] = tile[X][Y];
}

// CHECK-DAG: warning[bank-conflict]: a shared load has a 32-way bank conflict
KERNEL transpose(float *out) { transpose_tile<0>(out); }

KERNEL transpose_fixed(float *out) { transpose_tile<1>(out); }

// A wide access is served half a warp at a time, and one word for all is a broadcast.
KERNEL wide_fixed(double *out) {
  SHARED double row[33];
  row[X] = out[X];
  __syncthreads();
  out[X] = row[X + 1] + row[0];
}
