; Twelve 16-byte loads are each stored at once through another pointer, under a limit of 32 registers. The
; pointers are noalias, so loading everything first is legal, but it keeps 48 values live and PTX has no noalias
; with which ptxas could undo it. Right: in the order chosen, ptxas -v reports no spills, as for the source order.

; RUN: %equivalent %s
; RUN: %compile %s -o - | heddle measure --json - | FileCheck %s
; RUN: %executes %s

; CHECK: "spill_bytes": 0,

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @register_limit(ptr addrspace(1) noalias %src, ptr addrspace(1) noalias %dst) "nvvm.maxnreg"="32" {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr <4 x float>, ptr addrspace(1) %src, i32 %tid
  %to = getelementptr <4 x float>, ptr addrspace(1) %dst, i32 %tid
  %from0 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 0
  %quad0 = load <4 x float>, ptr addrspace(1) %from0
  %to0 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 0
  store <4 x float> %quad0, ptr addrspace(1) %to0
  %from1 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 256
  %quad1 = load <4 x float>, ptr addrspace(1) %from1
  %to1 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 256
  store <4 x float> %quad1, ptr addrspace(1) %to1
  %from2 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 512
  %quad2 = load <4 x float>, ptr addrspace(1) %from2
  %to2 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 512
  store <4 x float> %quad2, ptr addrspace(1) %to2
  %from3 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 768
  %quad3 = load <4 x float>, ptr addrspace(1) %from3
  %to3 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 768
  store <4 x float> %quad3, ptr addrspace(1) %to3
  %from4 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 1024
  %quad4 = load <4 x float>, ptr addrspace(1) %from4
  %to4 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 1024
  store <4 x float> %quad4, ptr addrspace(1) %to4
  %from5 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 1280
  %quad5 = load <4 x float>, ptr addrspace(1) %from5
  %to5 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 1280
  store <4 x float> %quad5, ptr addrspace(1) %to5
  %from6 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 1536
  %quad6 = load <4 x float>, ptr addrspace(1) %from6
  %to6 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 1536
  store <4 x float> %quad6, ptr addrspace(1) %to6
  %from7 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 1792
  %quad7 = load <4 x float>, ptr addrspace(1) %from7
  %to7 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 1792
  store <4 x float> %quad7, ptr addrspace(1) %to7
  %from8 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 2048
  %quad8 = load <4 x float>, ptr addrspace(1) %from8
  %to8 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 2048
  store <4 x float> %quad8, ptr addrspace(1) %to8
  %from9 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 2304
  %quad9 = load <4 x float>, ptr addrspace(1) %from9
  %to9 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 2304
  store <4 x float> %quad9, ptr addrspace(1) %to9
  %from10 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 2560
  %quad10 = load <4 x float>, ptr addrspace(1) %from10
  %to10 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 2560
  store <4 x float> %quad10, ptr addrspace(1) %to10
  %from11 = getelementptr <4 x float>, ptr addrspace(1) %from, i32 2816
  %quad11 = load <4 x float>, ptr addrspace(1) %from11
  %to11 = getelementptr <4 x float>, ptr addrspace(1) %to, i32 2816
  store <4 x float> %quad11, ptr addrspace(1) %to11
  ret void
}
