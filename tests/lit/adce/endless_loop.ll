; Out-of-range threads park in loops with no side effects, and nothing is marked mustprogress or willreturn.
; Right: every loop, the branch that leads to it and the call to @park survive, so those threads never reach
; the store. Only the %dead.* values go.

; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=%dead.

; CHECK-LABEL: @park(
; CHECK: br label %forever
; CHECK: br label %forever
; CHECK-LABEL: @loop_with_no_exit(
; CHECK: %live.bad =
; CHECK: br i1 %live.bad, label %forever, label %write
; CHECK: br label %forever
; CHECK-LABEL: @loop_that_may_not_exit(
; CHECK: %live.left =
; CHECK: %live.left.next =
; CHECK: %live.zero =
; CHECK: br i1 %live.zero, label %write, label %down
; CHECK-LABEL: @call_that_never_returns(
; CHECK: %live.bad =
; CHECK: br i1 %live.bad, label %fail, label %write
; CHECK: call void @park()

target triple = "nvptx64-nvidia-cuda"

define void @park() noinline nounwind memory(none) {
entry:
  br label %forever
forever:
  br label %forever
}

define ptx_kernel void @loop_with_no_exit(ptr addrspace(1) %out, i32 %n) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %live.bad = icmp uge i32 %tid, %n
  br i1 %live.bad, label %forever, label %write
forever:
  %dead.spins = phi i32 [ 0, %entry ], [ %dead.spins.next, %forever ]
  %dead.spins.next = add i32 %dead.spins, 1
  br label %forever
write:
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %tid
  store i32 1, ptr addrspace(1) %slot
  ret void
}

define ptx_kernel void @loop_that_may_not_exit(ptr addrspace(1) %out) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %down
down:
  %live.left = phi i32 [ %tid, %entry ], [ %live.left.next, %down ]
  %live.left.next = sub i32 %live.left, 2
  %live.zero = icmp eq i32 %live.left, 0
  br i1 %live.zero, label %write, label %down
write:
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %tid
  store i32 1, ptr addrspace(1) %slot
  ret void
}

define ptx_kernel void @call_that_never_returns(ptr addrspace(1) %out, i32 %n) {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %live.bad = icmp uge i32 %tid, %n
  br i1 %live.bad, label %fail, label %write
fail:
  call void @park()
  br label %write
write:
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %tid
  store i32 1, ptr addrspace(1) %slot
  ret void
}
