; Block-wide special registers, pure math on uniform operands and full-mask warp collectives.
; Right: every %uni.* is uniform, so the loop over blocks has a uniform exit. A shuffle from a per-lane source,
; one that works in 8-lane segments and a vote whose mask differs by half-warp are divergent.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'uniform_intrinsics':
; CHECK: %uni.n: grid
; CHECK: %uni.x: grid
; CHECK: %div.lane: divergent
; CHECK: %uni.block: block
; CHECK: %uni.blocks: grid
; CHECK: %uni.width: grid
; CHECK: %uni.limit: grid
; CHECK: %uni.root: grid
; CHECK: %div.odd: divergent
; CHECK: %uni.ballot: warp
; CHECK: %uni.total: warp
; CHECK: %uni.broadcast: warp
; CHECK: %div.mirror: divergent
; CHECK: %div.gather: divergent
; CHECK: %div.segmented: divergent
; CHECK: %div.low.half: divergent
; CHECK: %div.half.mask: divergent
; CHECK: %div.half.ballot: divergent
; CHECK: %uni.t: block
; CHECK: %uni.t.next: block
; CHECK: %uni.more: block
; CHECK: %uni.bits: grid
; CHECK: %uni.s1: warp
; CHECK: %uni.s2: warp
; CHECK: %uni.s3: block
; CHECK: %div.s4: divergent
; CHECK: %div.s5: divergent
; CHECK: %div.s6: divergent
; CHECK: %div.s7: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %tile: block, converges at %done

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @uniform_intrinsics(ptr addrspace(1) %out, i32 %uni.n, float %uni.x) {
entry:
  %div.lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %uni.block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %uni.blocks = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %uni.width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %uni.limit = call i32 @llvm.umin.i32(i32 %uni.n, i32 %uni.width)
  %uni.root = call float @llvm.sqrt.f32(float %uni.x)
  %div.odd = trunc i32 %div.lane to i1
  %uni.ballot = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %div.odd)
  %uni.total = call i32 @llvm.nvvm.redux.sync.add(i32 %div.lane, i32 -1)
  %uni.broadcast = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %div.lane, i32 0, i32 31)
  %div.mirror = xor i32 %div.lane, 31
  %div.gather = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %div.lane, i32 %div.mirror, i32 31)
  %div.segmented = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 -1, i32 %div.lane, i32 0, i32 6175)
  %div.low.half = icmp ult i32 %div.lane, 16
  %div.half.mask = select i1 %div.low.half, i32 65535, i32 -65536
  %div.half.ballot = call i32 @llvm.nvvm.vote.ballot.sync(i32 %div.half.mask, i1 %div.odd)
  br label %tile
tile:
  %uni.t = phi i32 [ %uni.block, %entry ], [ %uni.t.next, %tile ]
  %uni.t.next = add i32 %uni.t, %uni.blocks
  %uni.more = icmp ult i32 %uni.t.next, %uni.limit
  br i1 %uni.more, label %tile, label %done
done:
  %uni.bits = bitcast float %uni.root to i32
  %uni.s1 = add i32 %uni.ballot, %uni.total
  %uni.s2 = add i32 %uni.s1, %uni.broadcast
  %uni.s3 = add i32 %uni.t.next, %uni.bits
  %div.s4 = add i32 %div.gather, %div.segmented
  %div.s5 = add i32 %div.s4, %div.half.ballot
  %div.s6 = add i32 %div.s5, %uni.s2
  %div.s7 = add i32 %div.s6, %uni.s3
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.lane
  store i32 %div.s7, ptr addrspace(1) %div.slot
  ret void
}
