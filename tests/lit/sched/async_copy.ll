; cp.async has no side-effect flag, yet the tile is read only after the wait, and refilled after that.
; RUN: %equivalent --filecheck %s
; RUN: %executes %s

; CHECK: cp.async.ca.shared.global
; CHECK: cp.async.commit_group
; CHECK: cp.async.wait_group
; CHECK: ld.shared
; CHECK: cp.async.ca.shared.global
; CHECK: st.global
; CHECK: exit;

target triple = "nvptx64-nvidia-cuda"

@tile = internal addrspace(3) global [128 x i32] undef, align 4

define ptx_kernel void @k(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %tid
  call void @llvm.nvvm.cp.async.ca.shared.global.4(ptr addrspace(3) %slot, ptr addrspace(1) %in)
  call void @llvm.nvvm.cp.async.commit.group()
  call void @llvm.nvvm.cp.async.wait.group(i32 0)
  %x = load i32, ptr addrspace(3) %slot
  %next = getelementptr i32, ptr addrspace(1) %in, i32 %tid
  call void @llvm.nvvm.cp.async.ca.shared.global.4(ptr addrspace(3) %slot, ptr addrspace(1) %next)
  store i32 %x, ptr addrspace(1) %out
  call void @llvm.nvvm.exit()
  unreachable
}
