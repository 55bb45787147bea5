; Threads leave an irreducible cycle from two of its blocks for one, so the phi there tells them apart.
; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: %left.by: divergent

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(i1 %a, i1 %b) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %odd = trunc i32 %tid to i1
  br i1 %a, label %ping, label %pong
ping:
  br i1 %odd, label %done, label %pong
pong:
  br i1 %b, label %done, label %ping
done:
  %left.by = phi i32 [ 1, %ping ], [ 2, %pong ]
  ret void
}
