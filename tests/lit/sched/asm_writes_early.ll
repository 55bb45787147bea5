; This asm lacks its `&`. It works with stock LLVM because %x is still needed afterwards, and it must
; go on working when that use moves ahead of it.
; RUN: %equivalent --filecheck %s

; CHECK: mul.lo.u32 [[LOW:%r[0-9]+]],
; CHECK-NOT: [[LOW]],
; CHECK-SAME: {{$}}

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  br label %loop
loop:
  %x = phi i32 [ %n, %entry ], [ %low, %loop ]
  %both = call { i32, i32 } asm "mul.lo.u32 $0, $2, $3; mul.hi.u32 $1, $2, $3;", "=r,=r,r,r"(i32 %x, i32 %n)
  %low = extractvalue { i32, i32 } %both, 0
  %high = extractvalue { i32, i32 } %both, 1
  store i32 %x, ptr addrspace(1) %out
  %more = icmp ne i32 %high, 7
  br i1 %more, label %loop, label %done
done:
  ret void
}
