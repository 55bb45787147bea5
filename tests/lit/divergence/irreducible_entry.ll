; A two-entry cycle is entered by a per-thread branch in one kernel and by a uniform branch in the other.
; Right: with the per-thread entry every phi in the cycle and the result are divergent; with the uniform
; entry all are uniform. Neither cycle is a natural loop, so loop info must list no loop.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'thread_picks_entry':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %div.low: divergent
; CHECK: %div.p: divergent
; CHECK: %div.p.next: divergent
; CHECK: %div.q: divergent
; CHECK: %div.q.next: divergent
; CHECK: %div.more: divergent
; CHECK: %div.result: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %entry: divergent, converges at %pong
; CHECK: branch in %pong: divergent, converges at %done
; CHECK-LABEL: Divergence for function 'argument_picks_entry':
; CHECK: %uni.n: grid
; CHECK: %uni.low: grid
; CHECK: %uni.p: grid
; CHECK: %uni.p.next: grid
; CHECK: %uni.q: grid
; CHECK: %uni.q.next: grid
; CHECK: %uni.more: grid
; CHECK: %uni.result: grid
; CHECK: branch in %entry: grid, converges at %pong
; CHECK: branch in %pong: grid, converges at %done

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @thread_picks_entry(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %div.low = icmp ult i32 %div.tid, 7
  br i1 %div.low, label %ping, label %pong
ping:
  %div.p = phi i32 [ 0, %entry ], [ %div.q.next, %pong ]
  %div.p.next = add i32 %div.p, 3
  br label %pong
pong:
  %div.q = phi i32 [ 1, %entry ], [ %div.p.next, %ping ]
  %div.q.next = add i32 %div.q, 5
  %div.more = icmp ult i32 %div.q.next, %uni.n
  br i1 %div.more, label %ping, label %done
done:
  %div.result = add i32 %div.q.next, 1
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.result, ptr addrspace(1) %div.slot
  ret void
}

define ptx_kernel void @argument_picks_entry(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %uni.low = icmp ult i32 %uni.n, 7
  br i1 %uni.low, label %ping, label %pong
ping:
  %uni.p = phi i32 [ 0, %entry ], [ %uni.q.next, %pong ]
  %uni.p.next = add i32 %uni.p, 3
  br label %pong
pong:
  %uni.q = phi i32 [ 1, %entry ], [ %uni.p.next, %ping ]
  %uni.q.next = add i32 %uni.q, 5
  %uni.more = icmp ult i32 %uni.q.next, %uni.n
  br i1 %uni.more, label %ping, label %done
done:
  %uni.result = add i32 %uni.q.next, 1
  store i32 %uni.result, ptr addrspace(1) %out
  ret void
}
