; The previous grid may still be writing %fresh and %plain until griddepcontrol.wait returns; %fresh is
; noalias readonly, so its load becomes ld.global.nc and looks free to move.
; Right: both loads stay after griddepcontrol.wait, and the store stays before launch_dependents.

; RUN: %equivalent --filecheck %s

; CHECK: griddepcontrol.wait
; CHECK-DAG: ld.global.nc
; CHECK-DAG: ld.global.b32
; CHECK: st.global
; CHECK: griddepcontrol.launch_dependents

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @grid_wait_readonly_load(ptr addrspace(1) noalias readonly %fresh, ptr addrspace(1) %plain, ptr addrspace(1) %out) {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %fresh.at = getelementptr i32, ptr addrspace(1) %fresh, i32 %tid
  %plain.at = getelementptr i32, ptr addrspace(1) %plain, i32 %tid
  call void @llvm.nvvm.griddepcontrol.wait()
  %a = load i32, ptr addrspace(1) %fresh.at
  %b = load i32, ptr addrspace(1) %plain.at
  %sum = add i32 %a, %b
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %tid
  store i32 %sum, ptr addrspace(1) %slot
  call void @llvm.nvvm.griddepcontrol.launch.dependents()
  ret void
}
