; The popc has a slightly longer path than the xor, which frees registers. In a lexicographic order
; that decides; weighted, the xor's other merits outweigh it, and they do for list-hybrid too.
; RUN: %sched %s -o - -heddle-priority=lexicographic | FileCheck %s --check-prefix=PATH
; RUN: %sched %s -o - -heddle-priority=weighted | FileCheck %s --check-prefix=MERITS
; RUN: %sched %s -o - -heddle-scheduler=list-hybrid | FileCheck %s --check-prefix=MERITS

; PATH: popc
; PATH: xor.b32
; MERITS: xor.b32
; MERITS: popc

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p) {
entry:
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load volatile i32, ptr addrspace(1) %p
  %c = load volatile i32, ptr addrspace(1) %p
  call void asm sideeffect "{", ""()
  %long = call i32 @llvm.ctpop.i32(i32 %c)
  %frees = xor i32 %a, %b
  %second = mul i32 %frees, 3
  %third = sub i32 %second, %c
  %fourth = mul i32 %third, 5
  %short = or i32 %c, 1
  call void asm sideeffect "} // $0 $1 $2 $3", "r,r,r,r"(i32 %long, i32 %fourth, i32 %short, i32 %c)
  ret void
}
