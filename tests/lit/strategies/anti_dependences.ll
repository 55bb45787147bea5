; After coalescing, each update waits for the readers of the old value. Renamed, it can go first, and a
; copy puts it back. Only the division is on the critical path.
; DEFINE: %{post} = %sched %s -o - -heddle-division=off -heddle-enable-misched=off -heddle-priority=lexicographic
; RUN: %{post} | FileCheck %s --check-prefix=NONE
; RUN: %{post} -heddle-break-anti-dependencies=critical | FileCheck %s --check-prefix=CRITICAL
; RUN: %{post} -heddle-break-anti-dependencies=all | FileCheck %s --check-prefix=ALL
; RUN: %equivalent %s --set division=off --set enable-misched=off --set break-anti-dependencies=all

; NONE: // %loop
; NONE-NOT: mov.b32
; NONE: xor.b32
; NONE: div.u32
; NONE-NOT: mov.b32
; CRITICAL: // %loop
; CRITICAL: div.u32 [[NEW:%r[0-9]+]], [[OLD:%r[0-9]+]],
; CRITICAL: xor.b32
; CRITICAL: mov.b32 [[OLD]], [[NEW]];
; CRITICAL-NOT: mov.b32
; ALL: // %loop
; ALL-COUNT-2: mov.b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, ptr addrspace(3) %q, i32 %n) {
entry:
  br label %loop
loop:
  %slow = phi i32 [ 1000000, %entry ], [ %slow.next, %loop ]
  %quick = phi i32 [ 1, %entry ], [ %quick.next, %loop ]
  store i32 %quick, ptr addrspace(3) %q
  %quick.next = mul i32 %quick, 3
  %x = load i32, ptr addrspace(1) %p
  %sum = xor i32 %x, %slow
  store i32 %sum, ptr addrspace(1) %p
  %slow.next = udiv i32 %slow, %n
  %more = icmp ugt i32 %slow.next, 9
  br i1 %more, label %loop, label %done
done:
  ret void
}
