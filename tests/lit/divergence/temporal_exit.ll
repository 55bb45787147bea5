; Threads leave an inner loop in different iterations; its counter is used outside, with and without a phi.
; Right: the counters are uniform where they are defined (%uni.*), but every use after the inner loop is
; divergent: %div.steps, %div.direct, and the branch that ends block after, which makes %div.flag divergent.
; The outer loop has a uniform exit, so %uni.rounds is uniform.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'temporal_exit':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %div.slot: divergent
; CHECK: %uni.round: grid
; CHECK: %uni.i: grid
; CHECK: %uni.i.next: grid
; CHECK: %uni.parity: grid
; CHECK: %div.more: divergent
; CHECK: %div.steps: divergent
; CHECK: %div.direct: divergent
; CHECK: %div.flag: divergent
; CHECK: %div.a: divergent
; CHECK: %div.b: divergent
; CHECK: %uni.round.next: grid
; CHECK: %uni.again: grid
; CHECK: %uni.rounds: grid
; CHECK: branch in %inner: divergent, converges at %after
; CHECK: branch in %after: divergent, converges at %latch
; CHECK: branch in %latch: grid, converges at %done

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @temporal_exit(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  br label %outer
outer:
  %uni.round = phi i32 [ 0, %entry ], [ %uni.round.next, %latch ]
  br label %inner
inner:
  %uni.i = phi i32 [ 0, %outer ], [ %uni.i.next, %inner ]
  %uni.i.next = add i32 %uni.i, 1
  %uni.parity = trunc i32 %uni.i to i1
  %div.more = icmp ult i32 %uni.i, %div.tid
  br i1 %div.more, label %inner, label %after
after:
  %div.steps = phi i32 [ %uni.i.next, %inner ]
  %div.direct = mul i32 %uni.i, %uni.n
  br i1 %uni.parity, label %odd, label %latch
odd:
  br label %latch
latch:
  %div.flag = phi i32 [ 1, %odd ], [ 0, %after ]
  %div.a = add i32 %div.steps, %div.direct
  %div.b = add i32 %div.a, %div.flag
  store volatile i32 %div.b, ptr addrspace(1) %div.slot
  %uni.round.next = add i32 %uni.round, 1
  %uni.again = icmp slt i32 %uni.round.next, %uni.n
  br i1 %uni.again, label %outer, label %done
done:
  %uni.rounds = phi i32 [ %uni.round.next, %latch ]
  store i32 %uni.rounds, ptr addrspace(1) %out
  ret void
}
