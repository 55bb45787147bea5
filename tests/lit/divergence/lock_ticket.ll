; The lanes of a warp take a lock one after another, so a plain load from one address in the critical
; section gives each a different number. The kernel has no data race.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: %div.ticket: divergent
; CHECK: %div.next: divergent
; CHECK: %div.first: divergent

target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %lock, ptr addrspace(1) %counter, ptr addrspace(1) %winner) {
entry:
  br label %spin
spin:
  %pair = cmpxchg ptr addrspace(1) %lock, i32 0, i32 1 acquire monotonic
  %won = extractvalue { i32, i1 } %pair, 1
  br i1 %won, label %critical, label %spin
critical:
  %div.ticket = load i32, ptr addrspace(1) %counter
  %div.next = add i32 %div.ticket, 1
  store i32 %div.next, ptr addrspace(1) %counter
  store atomic i32 0, ptr addrspace(1) %lock release, align 4
  %div.first = icmp eq i32 %div.ticket, 0
  br i1 %div.first, label %claim, label %done
claim:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %tid, ptr addrspace(1) %winner
  br label %done
done:
  ret void
}
