; ldmatrix and stmatrix move other lanes' data, so no shared access crosses them, whatever its address.
; RUN: %equivalent --filecheck %s

; CHECK: st.shared
; CHECK: ldmatrix
; CHECK: st.shared
; CHECK: stmatrix
; CHECK: ld.shared

target triple = "nvptx64-nvidia-cuda"

@a = internal addrspace(3) global [512 x i32] undef, align 16
@b = internal addrspace(3) global [512 x i32] undef, align 16

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %x) convergent {
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = getelementptr <4 x i32>, ptr addrspace(3) @a, i32 %tid
  %cell = getelementptr i32, ptr addrspace(3) @b, i32 %tid
  store i32 %x, ptr addrspace(3) %cell
  %fragment = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3) %row)
  store i32 %tid, ptr addrspace(3) %cell
  call void @llvm.nvvm.stmatrix.sync.aligned.m8n8.x1.b16.p3(ptr addrspace(3) %row, i32 %fragment)
  %y = load i32, ptr addrspace(3) @a
  store i32 %y, ptr addrspace(1) %out
  ret void
}
