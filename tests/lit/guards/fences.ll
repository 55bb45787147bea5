; The back end prints every atomicrmw as relaxed and for the device. Running the IR stage twice adds no second fence.
; RUN: %llc %s -o %t.ptx && FileCheck %s --implicit-check-not=fence. --input-file %t.ptx && ptxas -arch=sm_90 %t.ptx -o /dev/null
; RUN: %opt -passes=heddle %s | %llc | FileCheck %s --implicit-check-not=fence.
; RUN: %llc -heddle-atomic-fences=off -heddle-atomic-scopes=off %s -o - | FileCheck %s --check-prefix=OFF --implicit-check-not=fence.
; RUN: llc -load-pass-plugin %plugin -heddle-strict -mcpu=sm_52 %s -o - | FileCheck %s --check-prefix=OLD

; CHECK:     fence.release.cta;
; CHECK:     atom.cta.global.add
; CHECK:     fence.acquire.cta;
; CHECK:     atom.sys.global.or
; CHECK:     fence.sc.sys;
; CHECK:     atom.sys.global.xor
; CHECK:     fence.acquire.sys;
; A scope that the back end does not know is widened.
; CHECK:     atom.sys.global.and
; CHECK:     fence.acquire.sys;
; Within one thread nothing needs a fence.
; CHECK:     atom.cta.global.max

; OFF-COUNT-5: atom.global

; A GPU without scoped atomics still gets its barriers.
; OLD:      membar.cta;
; OLD-NEXT: atom.global.add
; OLD-NEXT: membar.cta;

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p) {
  %both = atomicrmw add ptr addrspace(1) %p, i32 1 syncscope("block") acq_rel
  %relaxed = atomicrmw or ptr addrspace(1) %p, i32 2 monotonic
  %sequential = atomicrmw xor ptr addrspace(1) %p, i32 4 seq_cst
  %foreign = atomicrmw and ptr addrspace(1) %p, i32 8 syncscope("agent") acquire
  %own = atomicrmw max ptr addrspace(1) %p, i32 16 syncscope("singlethread") seq_cst
  ret void
}
