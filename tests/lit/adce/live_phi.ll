; A live phi keeps the branch that chooses its input, but not a dead switch on the way there.
; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=switch --implicit-check-not=%dead
; RUN: %executes %s

; CHECK: br i1 %choose, label %[[LEFT:left.*]], label %join
; CHECK: %picked = phi i32 [ 1, %entry ], [ 2, %[[LEFT]] ]

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i1 %choose, i32 %n) {
entry:
  br i1 %choose, label %left, label %join
left:
  switch i32 %n, label %left.end [ i32 0, label %left.end
                                   i32 1, label %idle ]
idle:
  br label %left.end
left.end:
  %dead = phi i32 [ 0, %left ], [ 0, %left ], [ 1, %idle ]
  br label %join
join:
  %picked = phi i32 [ 1, %entry ], [ 2, %left.end ]
  store i32 %picked, ptr addrspace(1) %out
  ret void
}
