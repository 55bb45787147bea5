; A loop nest with a per-thread trip count computes a sum nobody reads, in a mustprogress kernel.
; Right: all %dead.* values and both loops go, leaving one store and no divergent branch.

; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=%dead. --implicit-check-not='br i1' --implicit-check-not=row --implicit-check-not=col:
; RUN: %executes %s --threads 32

; CHECK-LABEL: @dead_finite_loop(
; CHECK: %live.tid =
; CHECK: %live.slot =
; CHECK: store i32 %live.tid

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @dead_finite_loop(ptr addrspace(1) %in, ptr addrspace(1) %out) mustprogress {
entry:
  %live.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %row
row:
  %dead.r = phi i32 [ 0, %entry ], [ %dead.r.next, %row.end ]
  %dead.outer.sum = phi float [ 0.0, %entry ], [ %dead.sum.next, %row.end ]
  br label %col
col:
  %dead.c = phi i32 [ 0, %row ], [ %dead.c.next, %col ]
  %dead.sum = phi float [ %dead.outer.sum, %row ], [ %dead.sum.next, %col ]
  %dead.at = getelementptr float, ptr addrspace(1) %in, i32 %dead.c
  %dead.x = load float, ptr addrspace(1) %dead.at
  %dead.sum.next = fadd float %dead.sum, %dead.x
  %dead.c.next = add nuw i32 %dead.c, 1
  %dead.more.cols = icmp ult i32 %dead.c.next, %live.tid
  br i1 %dead.more.cols, label %col, label %row.end
row.end:
  %dead.r.next = add nuw i32 %dead.r, 1
  %dead.more.rows = icmp ult i32 %dead.r.next, 300
  br i1 %dead.more.rows, label %row, label %done
done:
  %live.slot = getelementptr i32, ptr addrspace(1) %out, i32 %live.tid
  store i32 %live.tid, ptr addrspace(1) %live.slot
  ret void
}
