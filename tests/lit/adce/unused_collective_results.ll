; Lanes in one arm of a per-thread branch ignore the result of a shuffle that lanes in the other arm read;
; a vote, a reducing barrier, an atomic and a carry-setting asm also have unused results.
; Right: the branch and every %live.* call survive, neither merged nor duplicated: other lanes or later
; instructions depend on them. %dead.root goes.

; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=%dead.

; CHECK-LABEL: @unused_collective_results(
; CHECK: %live.gives =
; CHECK: br i1 %live.gives, label %give, label %take
; CHECK: %live.ignored =
; CHECK: %live.taken =
; CHECK: %live.vote =
; CHECK: %live.count =
; CHECK: %live.old =
; CHECK: %live.low =
; CHECK: %live.carry =

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @unused_collective_results(ptr addrspace(1) %out, i32 %a, float %x) convergent {
entry:
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %live.gives = icmp uge i32 %lane, 16
  br i1 %live.gives, label %give, label %take
give:
  %live.ignored = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %lane, i32 16, i32 31)
  br label %join
take:
  %live.taken = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 16, i32 31)
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %live.taken, ptr addrspace(1) %slot
  br label %join
join:
  %live.vote = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %live.gives)
  %live.count = call i32 @llvm.nvvm.barrier.cta.red.popc.aligned.all(i32 0, i1 %live.gives)
  %live.old = atomicrmw add ptr addrspace(1) %out, i32 1 monotonic
  %live.low = call i32 asm sideeffect "add.cc.u32 $0, $1, $1;", "=r,r"(i32 %a)
  %live.carry = call i32 asm sideeffect "addc.u32 $0, 0, 0;", "=r"()
  %dead.root = call float @llvm.sqrt.f32(float %x)
  %last = getelementptr i32, ptr addrspace(1) %out, i32 32
  store i32 %live.carry, ptr addrspace(1) %last
  ret void
}
