; Phis at a per-thread join have an undef or poison input. Right: %div.two.values and %div.tid.or.undef are
; divergent. %maybe.* are uniform only if something rewrites the undef to the other input; the PTX leaves that
; register unset on the other path, so a report on the emitted code should call them divergent.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'phi_undef':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %div.class: divergent
; CHECK: %uni.cell: warp
; CHECK: %div.two.values: divergent
; CHECK: %div.tid.or.undef: divergent
; CHECK: %maybe.cell: divergent
; CHECK: %maybe.arg: divergent
; CHECK: %maybe.frozen: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %entry: divergent, converges at %join

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @phi_undef(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %div.class = and i32 %div.tid, 3
  switch i32 %div.class, label %join [ i32 0, label %first
                                       i32 1, label %second ]
first:
  %uni.cell = load i32, ptr addrspace(1) %in
  br label %join
second:
  br label %join
join:
  %div.two.values = phi i32 [ 11, %first ], [ 22, %second ], [ undef, %entry ]
  %div.tid.or.undef = phi i32 [ %div.tid, %first ], [ undef, %second ], [ undef, %entry ]
  %maybe.cell = phi i32 [ %uni.cell, %first ], [ undef, %second ], [ undef, %entry ]
  %maybe.arg = phi i32 [ %uni.n, %first ], [ poison, %second ], [ poison, %entry ]
  %maybe.frozen = freeze i32 %maybe.arg
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store volatile i32 %div.two.values, ptr addrspace(1) %div.slot
  store volatile i32 %div.tid.or.undef, ptr addrspace(1) %div.slot
  store volatile i32 %maybe.cell, ptr addrspace(1) %div.slot
  store volatile i32 %maybe.frozen, ptr addrspace(1) %div.slot
  ret void
}
