; In one iteration the popc has the longer path. But the next iteration's load waits for the index,
; and so does every later update of the index itself.
; DEFINE: %{loop} = %sched %s -o - -heddle-disable-sched-physreg-join -heddle-enable-post-misched=off
; RUN: %{loop} -heddle-recurrence-chain-limit=0 | FileCheck %s --check-prefix=LATE
; RUN: %{loop} -heddle-recurrence-chain-limit=0 -heddle-enable-cyclic-critical-path | FileCheck %s --check-prefix=EARLY
; RUN: %{loop} -heddle-recurrence-chain-limit=2 | FileCheck %s --check-prefix=LATE
; RUN: %{loop} | FileCheck %s --check-prefix=EARLY

; LATE: popc
; LATE: xor.b32
; EARLY: xor.b32
; EARLY: popc

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %index = phi i32 [ %n, %entry ], [ %next, %loop ]
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %index
  %x = load i32, ptr addrspace(1) %at
  %bits = call i32 @llvm.ctpop.i32(i32 %index)
  store i32 %bits, ptr addrspace(3) null
  %mixed = xor i32 %index, 21
  %scaled = mul i32 %mixed, 7
  %next = and i32 %scaled, 1023
  %more = icmp ne i32 %x, 0
  br i1 %more, label %loop, label %done
done:
  ret void
}
