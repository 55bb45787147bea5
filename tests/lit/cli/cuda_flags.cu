// Flags for CUDA source, as clang and nvcc spell them.
// RUN: heddle compile %s -o - | FileCheck %s --check-prefix=PLAIN
// RUN: heddle compile -std=c++20 %s -D FACTOR=7 -U FACTOR -Wall -fmad=false -o - \
// RUN:   -gencode arch=compute_80,code=sm_80 | FileCheck %s --check-prefix=SPELLED
// RUN: heddle compile %s --use_fast_math --expt-relaxed-constexpr -o - | FileCheck %s --check-prefix=FAST
// RUN: %status 1 heddle check %s -fno-such-flag 2>&1 | grep "unknown argument: '-fno-such-flag'"
// RUN: heddle compile %s --arch sm_110 -arch=sm_80 -o - | grep '.target sm_110'
// RUN: heddle check %s | count 0
// RUN: heddle check %s --arch sm_70 | grep accidental-double

// PLAIN: .target sm_90
// PLAIN: fma.rn.f32 {{.*}} 0f40400000
// PLAIN: div.rn.f32

// SPELLED: .target sm_80
// SPELLED: mul.rn.f32 {{.*}} 0f40A00000

// FAST: div.approx.ftz.f32
// FAST: sin.approx
// FAST: setp.{{nan|num}}

#ifndef FACTOR
#define FACTOR (__cplusplus >= 202002L ? 5 : 3)
#endif

__global__ void k(float *x) {
  x[0] = x[0] * FACTOR + x[1];
  x[2] = x[2] / x[3];
  x[4] = sinf(x[4]);
  x[5] = x[5] != x[5];
#if __CUDA_ARCH__ < 800
  x[6] = x[6] * 0.1;
#endif
}
