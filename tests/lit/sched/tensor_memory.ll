; tcgen05.ld fills its register some time before the wait, which ptx_equiv.py does not model.
; RUN: %equivalent --filecheck %s

; CHECK: tcgen05.ld.sync.aligned.32x32b.x1.b32 {[[LOADED:%r[0-9]+]]}
; CHECK-NOT: [[LOADED]]{{[,;]}}
; CHECK: tcgen05.wait::ld
; CHECK: mul.lo.s32 [[STORED:%r[0-9]+]], [[LOADED]],
; CHECK: tcgen05.st
; CHECK: tcgen05.wait::st

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(6) %tensor, ptr addrspace(1) %out, i32 %n) convergent {
  %x = call i32 @llvm.nvvm.tcgen05.ld.32x32b.x1(ptr addrspace(6) %tensor, i1 false)
  call void @llvm.nvvm.tcgen05.wait.ld()
  %y = mul i32 %x, 7
  call void @llvm.nvvm.tcgen05.st.32x32b.x1(ptr addrspace(6) %tensor, i32 %y, i1 false)
  call void @llvm.nvvm.tcgen05.wait.st()
  store i32 %n, ptr addrspace(1) %out
  ret void
}
