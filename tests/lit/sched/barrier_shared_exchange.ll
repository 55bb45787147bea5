; Each thread writes its own shared slot and reads a neighbour's; per thread the two addresses never overlap.
; Right: the order st.shared, bar.sync, ld.shared, bar.warp.sync, st.shared holds although no alias query
; links the accesses, and the noalias global store and load stay on their own sides of bar.sync too.

; RUN: %equivalent --filecheck %s

; CHECK-DAG: st.shared
; CHECK-DAG: st.global
; CHECK: bar.sync
; CHECK-DAG: ld.shared
; CHECK-DAG: ld.global
; CHECK: bar.warp.sync
; CHECK: st.shared

target triple = "nvptx64-nvidia-cuda"

@ring = internal addrspace(3) global [33 x i32] undef, align 4

define ptx_kernel void @barrier_shared_exchange(ptr addrspace(1) noalias %board, ptr addrspace(1) noalias %out) convergent {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr inbounds i32, ptr addrspace(3) @ring, i32 %tid
  %theirs = getelementptr inbounds i32, ptr addrspace(3) %mine, i32 1
  %board.mine = getelementptr inbounds i32, ptr addrspace(1) %board, i32 %tid
  %board.theirs = getelementptr inbounds i32, ptr addrspace(1) %board.mine, i32 1
  store i32 %tid, ptr addrspace(3) %mine
  store i32 %tid, ptr addrspace(1) %board.mine
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %from.shared = load i32, ptr addrspace(3) %theirs
  %from.global = load i32, ptr addrspace(1) %board.theirs
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  store i32 0, ptr addrspace(3) %mine
  %sum = add i32 %from.shared, %from.global
  %slot = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %tid
  store i32 %sum, ptr addrspace(1) %slot
  ret void
}
