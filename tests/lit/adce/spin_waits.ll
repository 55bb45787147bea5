; Five waits in a mustprogress kernel feed only their own exit test: volatile load, relaxed atomic load,
; mbarrier test, clock, and a volatile load of a stack slot. Right: all five loops and every %live.* value
; survive, the read of the payload stays after them, and the PTX polls memory inside each load loop.

; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=%dead.
; RUN: %llc %s -o - | FileCheck %s --check-prefix=PTX

; CHECK-LABEL: @spin_waits(
; CHECK: %live.v =
; CHECK: %live.v.unset =
; CHECK: br i1 %live.v.unset, label %poll.volatile, label %poll.atomic
; CHECK: %live.a =
; CHECK: %live.a.early =
; CHECK: br i1 %live.a.early, label %poll.atomic, label %poll.mbarrier
; CHECK: %live.open =
; CHECK: br i1 %live.open, label %poll.clock, label %poll.mbarrier
; CHECK: %live.now =
; CHECK: %live.soon =
; CHECK: br i1 %live.soon, label %poll.clock, label %poll.stack
; CHECK: %live.s =
; CHECK: %live.held =
; CHECK: br i1 %live.held, label %poll.stack, label %go
; CHECK: fence acquire
; CHECK: %live.data =

; PTX: [[VOLATILE:\$L__BB0_[0-9]+]]:
; PTX: ld.volatile.global
; PTX: bra [[VOLATILE]]
; PTX: [[ATOMIC:\$L__BB0_[0-9]+]]:
; PTX: ld.relaxed
; PTX: bra [[ATOMIC]]
; PTX: mbarrier.test_wait
; PTX: %clock64
; PTX: // %poll.stack
; PTX: ld.local
; PTX: bra
; PTX: fence.acquire
; PTX: ld.global

target triple = "nvptx64-nvidia-cuda"

@gate = addrspace(3) global i64 undef, align 8

define ptx_kernel void @spin_waits(ptr addrspace(1) %flag, ptr addrspace(1) %payload, i64 %state, i64 %deadline, i32 %hold) mustprogress {
entry:
  %own = alloca i32
  %own.local = addrspacecast ptr %own to ptr addrspace(5)
  store volatile i32 %hold, ptr addrspace(5) %own.local
  br label %poll.volatile
poll.volatile:
  %live.v = load volatile i32, ptr addrspace(1) %flag
  %live.v.unset = icmp eq i32 %live.v, 0
  br i1 %live.v.unset, label %poll.volatile, label %poll.atomic
poll.atomic:
  %live.a = load atomic i32, ptr addrspace(1) %flag monotonic, align 4
  %live.a.early = icmp ult i32 %live.a, 2
  br i1 %live.a.early, label %poll.atomic, label %poll.mbarrier
poll.mbarrier:
  %live.open = call i1 @llvm.nvvm.mbarrier.test.wait.shared(ptr addrspace(3) @gate, i64 %state)
  br i1 %live.open, label %poll.clock, label %poll.mbarrier
poll.clock:
  %live.now = call i64 @llvm.nvvm.read.ptx.sreg.clock64()
  %live.soon = icmp ult i64 %live.now, %deadline
  br i1 %live.soon, label %poll.clock, label %poll.stack
poll.stack:
  %live.s = load volatile i32, ptr addrspace(5) %own.local
  %live.held = icmp ne i32 %live.s, 0
  br i1 %live.held, label %poll.stack, label %go
go:
  fence acquire
  %live.data = load i32, ptr addrspace(1) %payload
  %next = getelementptr i32, ptr addrspace(1) %payload, i32 1
  store i32 %live.data, ptr addrspace(1) %next
  ret void
}
