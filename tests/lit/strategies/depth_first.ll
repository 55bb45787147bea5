; Two equal expressions are interleaved. Where no priority tells nodes apart, topo-sort-begin
; finishes one before it starts the other.
; DEFINE: %{ties} = %sched %s -o - -heddle-disable-sched-cycles -heddle-disable-sched-reg-pressure -heddle-disable-sched-live-uses
; RUN: %{ties} | FileCheck %s --check-prefix=DEPTH
; RUN: %{ties} -heddle-topo-sort-begin=off | FileCheck %s --check-prefix=SOURCE

; DEPTH: xor.b32
; DEPTH-NEXT: mul.lo
; DEPTH-NEXT: xor.b32
; SOURCE: xor.b32
; SOURCE-NEXT: xor.b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(i32 %n) {
  %a = xor i32 %n, 1
  %b = xor i32 %n, 2
  %a.next = mul i32 %a, 7
  %b.next = mul i32 %b, 11
  call void asm sideeffect "// $0 $1", "r,r"(i32 %a.next, i32 %b.next)
  ret void
}
