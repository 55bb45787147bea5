; Each mode of NVVM IR's shuffle and vote becomes its instruction. Constants may be LLVM 23's.
; RUN: %compile %s -o - | FileCheck %s

; CHECK: shfl.sync.idx.b32
; CHECK: shfl.sync.up.b32
; CHECK: shfl.sync.down.b32
; CHECK: shfl.sync.bfly.b32
; CHECK: vote.sync.all.pred
; CHECK: vote.sync.any.pred
; CHECK: vote.sync.uni.pred
; CHECK: vote.sync.ballot.b32
; CHECK: 0f3DCCCCCD

declare {i32, i1} @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare {i32, i1} @llvm.nvvm.vote.sync(i32, i32, i1)

define ptx_kernel void @k(ptr %p, i32 %value, i1 %flag) {
  %shuffle0 = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 0, i32 %value, i32 1, i32 31)
  store volatile {i32, i1} %shuffle0, ptr %p
  %shuffle1 = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 1, i32 %value, i32 1, i32 31)
  store volatile {i32, i1} %shuffle1, ptr %p
  %shuffle2 = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 2, i32 %value, i32 1, i32 31)
  store volatile {i32, i1} %shuffle2, ptr %p
  %shuffle3 = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 3, i32 %value, i32 1, i32 31)
  store volatile {i32, i1} %shuffle3, ptr %p
  %vote0 = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 0, i1 %flag)
  store volatile {i32, i1} %vote0, ptr %p
  %vote1 = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 1, i1 %flag)
  store volatile {i32, i1} %vote1, ptr %p
  %vote2 = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 2, i1 %flag)
  store volatile {i32, i1} %vote2, ptr %p
  %vote3 = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 3, i1 %flag)
  store volatile {i32, i1} %vote3, ptr %p
  %old = load volatile float, ptr %p
  %tenth = fmul float %old, 1.000000e-01
  store float %tenth, ptr %p
  ret void
}
