; Four global loads each feed a store at once, so in source order only one load is in flight.
; Right: in both kernels all four ld.global may come before the first store; the st.shared stay before bar.sync.
; In @noalias_copy they should, because only the IR knows that the two global pointers cannot overlap.

; RUN: %equivalent --filecheck %s
; RUN: %llc %s -heddle-read-only=off -o - | FileCheck %s --check-prefix=BATCHED
; RUN: %executes %s --threads 128

; CHECK-COUNT-4: st.shared
; CHECK: bar.sync

; BATCHED-LABEL: .entry noalias_copy
; BATCHED-COUNT-4: ld.global
; BATCHED-COUNT-4: st.global

target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [512 x float] undef, align 4

define ptx_kernel void @staging_loads(ptr addrspace(1) %in, ptr addrspace(1) %out) convergent {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %src = getelementptr float, ptr addrspace(1) %in, i32 %tid
  %dst = getelementptr float, ptr addrspace(3) @tile, i32 %tid
  %src0 = getelementptr float, ptr addrspace(1) %src, i32 0
  %row0 = load float, ptr addrspace(1) %src0
  %dst0 = getelementptr float, ptr addrspace(3) %dst, i32 0
  store float %row0, ptr addrspace(3) %dst0
  %src1 = getelementptr float, ptr addrspace(1) %src, i32 1024
  %row1 = load float, ptr addrspace(1) %src1
  %dst1 = getelementptr float, ptr addrspace(3) %dst, i32 128
  store float %row1, ptr addrspace(3) %dst1
  %src2 = getelementptr float, ptr addrspace(1) %src, i32 2048
  %row2 = load float, ptr addrspace(1) %src2
  %dst2 = getelementptr float, ptr addrspace(3) %dst, i32 256
  store float %row2, ptr addrspace(3) %dst2
  %src3 = getelementptr float, ptr addrspace(1) %src, i32 3072
  %row3 = load float, ptr addrspace(1) %src3
  %dst3 = getelementptr float, ptr addrspace(3) %dst, i32 384
  store float %row3, ptr addrspace(3) %dst3
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %mirror = xor i32 %tid, 511
  %pick = getelementptr float, ptr addrspace(3) @tile, i32 %mirror
  %value = load float, ptr addrspace(3) %pick
  %slot = getelementptr float, ptr addrspace(1) %out, i32 %tid
  store float %value, ptr addrspace(1) %slot
  ret void
}

define ptx_kernel void @noalias_copy(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %src = getelementptr float, ptr addrspace(1) %in, i32 %tid
  %dst = getelementptr float, ptr addrspace(1) %out, i32 %tid
  %src0 = getelementptr float, ptr addrspace(1) %src, i32 0
  %row0 = load float, ptr addrspace(1) %src0
  %dst0 = getelementptr float, ptr addrspace(1) %dst, i32 0
  store float %row0, ptr addrspace(1) %dst0
  %src1 = getelementptr float, ptr addrspace(1) %src, i32 1024
  %row1 = load float, ptr addrspace(1) %src1
  %dst1 = getelementptr float, ptr addrspace(1) %dst, i32 128
  store float %row1, ptr addrspace(1) %dst1
  %src2 = getelementptr float, ptr addrspace(1) %src, i32 2048
  %row2 = load float, ptr addrspace(1) %src2
  %dst2 = getelementptr float, ptr addrspace(1) %dst, i32 256
  store float %row2, ptr addrspace(1) %dst2
  %src3 = getelementptr float, ptr addrspace(1) %src, i32 3072
  %row3 = load float, ptr addrspace(1) %src3
  %dst3 = getelementptr float, ptr addrspace(1) %dst, i32 384
  store float %row3, ptr addrspace(1) %dst3
  ret void
}
