; The spills that ptxas lists for @heavy count for the kernel that calls it.
target triple = "nvptx64-nvidia-cuda"

define internal void @heavy(ptr addrspace(1) %p, i32 %trips) noinline {
entry:
  %start = load <64 x i32>, ptr addrspace(1) %p
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %v = phi <64 x i32> [ %start, %entry ], [ %square, %loop ]
  %square = mul <64 x i32> %v, %v
  store volatile <64 x i32> %square, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %trips
  br i1 %more, label %loop, label %done
done:
  ret void
}

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %trips) "nvvm.maxnreg"="32" {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr <64 x i32>, ptr addrspace(1) %p, i32 %tid
  call void @heavy(ptr addrspace(1) %mine, i32 %trips)
  ret void
}

; RUN: %stock %s -o - | heddle measure - --json | FileCheck %s
; CHECK: "spill_bytes": {{[1-9][0-9][0-9]}},
; CHECK: "stack_bytes": {{[1-9][0-9][0-9]}},
