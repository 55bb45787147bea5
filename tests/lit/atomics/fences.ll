; The back end prints every atomicrmw as relaxed. seq_cst is how clang spells CUDA's relaxed atomics.
; RUN: %llc %s -o - | FileCheck %s --implicit-check-not=fence.
; RUN: %llc -heddle-atomic-fences=off %s -o - | FileCheck %s --check-prefix=OFF --implicit-check-not=fence.
; RUN: %opt -passes=heddle %s | %llc | FileCheck %s --implicit-check-not=fence.

; CHECK:      fence.release.cta;
; CHECK-NEXT: atom.global.add
; CHECK-NEXT: fence.acquire.cta;
; CHECK-NEXT: atom.global.or
; CHECK-NEXT: atom.global.xor
; A scope that the back end has no fence for is widened.
; CHECK-NEXT: atom.global.and
; CHECK-NEXT: fence.acquire.sys;
; OFF-COUNT-4: atom.global

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p) {
  %both = atomicrmw add ptr addrspace(1) %p, i32 1 syncscope("block") acq_rel
  %relaxed = atomicrmw or ptr addrspace(1) %p, i32 2 monotonic
  %cuda = atomicrmw xor ptr addrspace(1) %p, i32 4 seq_cst
  %foreign = atomicrmw and ptr addrspace(1) %p, i32 8 syncscope("agent") acquire
  ret void
}
