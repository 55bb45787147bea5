; The carried sum enters last, without the flags that held for the old partial sums. The
; floating-point sum beside it stays as written, whatever its flags allow.
; RUN: %opt -passes=heddle-late -pass-remarks=heddle -S %s 2>&1 | FileCheck %s
; RUN: %opt -passes=heddle-late -heddle-recurrence-chain-limit=2 -S %s | FileCheck %s --check-prefix=KEPT
; RUN: %llc %s -o - | FileCheck %s --check-prefix=PTX
; RUN: %llc %s -o - -heddle-reassociate=off | not FileCheck %s --check-prefix=PTX

; CHECK: remark: {{.*}} shortened a recurrence from 3 instructions to 1
; CHECK:      [[AB:%[0-9]+]] = add i32 %a, %b
; CHECK-NEXT: [[ABC:%[0-9]+]] = add i32 [[AB]], %c
; CHECK-NEXT: = add i32 [[ABC]], %sum
; CHECK:      %real.a = fadd fast float %real, %x
; KEPT: %sum.a = add nsw i32 %sum, %a
; PTX: add.s32 [[SUM:%r[0-9]+]], %r{{[0-9]+}}, [[SUM]];

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, float %x, float %y) {
entry:
  br label %loop
loop:
  %sum = phi i32 [ 0, %entry ], [ %sum.c, %loop ]
  %real = phi float [ 0.0, %entry ], [ %real.b, %loop ]
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load volatile i32, ptr addrspace(1) %p
  %c = load volatile i32, ptr addrspace(1) %p
  %sum.a = add nsw i32 %sum, %a
  %sum.b = add nsw i32 %b, %sum.a
  %sum.c = add nsw i32 %sum.b, %c
  %real.a = fadd fast float %real, %x
  %real.b = fadd fast float %real.a, %y
  %more = icmp ne i32 %a, 0
  br i1 %more, label %loop, label %done
done:
  store i32 %sum.c, ptr addrspace(1) %p
  store volatile float %real.b, ptr addrspace(1) %p
  ret void
}
