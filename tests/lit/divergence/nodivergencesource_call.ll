; A callee is marked nodivergencesource: it adds no divergence of its own but still passes its operands' on.
; Right: %div.of.tid is divergent and so is %div.picked, the join of a branch on it; %uni.of.arg is uniform;
; %div.lane, from an unmarked callee that reads the lane number, is divergent with no operands at all.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'triple':
; CHECK: %div.x: divergent
; CHECK: %div.y: divergent
; CHECK-LABEL: Divergence for function 'which_lane':
; CHECK: %div.id: divergent
; CHECK-LABEL: Divergence for function 'caller':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %div.of.tid: divergent
; CHECK: %uni.of.arg: warp
; CHECK: %div.lane: divergent
; CHECK: %div.less: divergent
; CHECK: %div.picked: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %entry: divergent, converges at %done

target triple = "nvptx64-nvidia-cuda"

define i32 @triple(i32 %div.x) noinline nodivergencesource memory(none) {
  %div.y = mul i32 %div.x, 3
  ret i32 %div.y
}

define i32 @which_lane() noinline memory(none) {
  %div.id = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  ret i32 %div.id
}

define ptx_kernel void @caller(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %div.of.tid = call i32 @triple(i32 %div.tid)
  %uni.of.arg = call i32 @triple(i32 %uni.n)
  %div.lane = call i32 @which_lane()
  %div.less = icmp ult i32 %div.of.tid, %uni.of.arg
  br i1 %div.less, label %low, label %done
low:
  br label %done
done:
  %div.picked = phi i32 [ 5, %low ], [ 9, %entry ]
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.lane
  store i32 %div.picked, ptr addrspace(1) %div.slot
  ret void
}
