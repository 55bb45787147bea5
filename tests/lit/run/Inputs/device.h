// As much of CUDA as these tests need, without its headers.
#include <__clang_cuda_builtin_vars.h>

#define KERNEL extern "C" __attribute__((global)) void
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
#define GLOBAL_ID (blockIdx.x * blockDim.x + threadIdx.x)
#define atomicAdd __nvvm_atom_add_gen_i
#define atomicCAS __nvvm_atom_cas_gen_i
#define atomicExch __nvvm_atom_xchg_gen_i
#define __syncwarp() __nvvm_bar_warp_sync(~0u)
#define __threadfence __nvvm_membar_gl

extern "C" __device__ int printf(const char *, ...);
extern "C" __device__ void __assertfail(const char *, const char *, unsigned, const char *, unsigned long);
