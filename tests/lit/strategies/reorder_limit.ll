; While the most urgent instruction waits for its load, max-sched-reorder others may go first.
; RUN: %sched %s -o - -heddle-max-sched-reorder=0 | FileCheck %s --check-prefix=NONE
; RUN: %sched %s -o - -heddle-max-sched-reorder=2 -heddle-enable-post-misched=off | FileCheck %s --check-prefix=TWO
; RUN: %sched %s -o - | FileCheck %s --check-prefix=ALL
;
; Without cycles nothing waits, and so nothing has a reason to pass.
; RUN: %sched %s -o - -heddle-disable-sched-cycles -heddle-disable-sched-reg-pressure -heddle-disable-sched-live-uses | FileCheck %s --check-prefix=NONE

; NONE: popc
; NONE-COUNT-3: xor.b32
; TWO-COUNT-2: xor.b32
; TWO-NEXT: popc
; TWO-NEXT: xor.b32
; ALL-COUNT-3: xor.b32
; ALL: popc

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  call void asm sideeffect "{ // $0 $1", "l,r"(ptr addrspace(1) %p, i32 %n)
  %x = load i32, ptr addrspace(1) %p
  %urgent = call i32 @llvm.ctpop.i32(i32 %x)
  %a = xor i32 %n, 1
  %b = xor i32 %n, 2
  %c = xor i32 %n, 3
  call void asm sideeffect "} // $0 $1 $2 $3", "r,r,r,r"(i32 %urgent, i32 %a, i32 %b, i32 %c)
  ret void
}
