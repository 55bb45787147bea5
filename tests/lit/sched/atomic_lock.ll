; A counter is updated under a lock that is taken by an acquire exchange and freed by a release exchange.
; Right: the counter's load and store stay between the two exchanges although the pointers are noalias, and
; the PTX carries the acquire and the release, as qualifiers on atom or as fences.

; RUN: %equivalent %s
; RUN: %llc -heddle-scheduler=random %s -o - | FileCheck %s

; CHECK: atom.global.exch
; CHECK-NEXT: fence.acquire.gpu
; CHECK: ld.global
; CHECK: st.global
; CHECK: fence.release.gpu
; CHECK-NEXT: atom.global.exch

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @atomic_lock(ptr addrspace(1) noalias %lock, ptr addrspace(1) noalias %counter) {
entry:
  br label %take
take:
  %was = atomicrmw xchg ptr addrspace(1) %lock, i32 1 syncscope("device") acquire
  %busy = icmp ne i32 %was, 0
  br i1 %busy, label %take, label %inside
inside:
  %count = load i32, ptr addrspace(1) %counter
  %count.next = mul i32 %count, 3
  store i32 %count.next, ptr addrspace(1) %counter
  %freed = atomicrmw xchg ptr addrspace(1) %lock, i32 0 syncscope("device") release
  ret void
}
