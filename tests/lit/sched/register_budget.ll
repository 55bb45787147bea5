; setmaxnreg ends a region: not even arithmetic crosses it.
; RUN: %equivalent --filecheck %s

; CHECK: mul.lo.s32
; CHECK: st.volatile
; CHECK: setmaxnreg.dec
; CHECK: xor.b32
; CHECK: st.volatile

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %x, i32 %y) convergent "nvvm.maxnreg"="64" {
  %product = mul i32 %x, %y
  store volatile i32 %product, ptr addrspace(1) %out
  call void @llvm.nvvm.setmaxnreg.dec.sync.aligned.u32(i32 40)
  %mixed = xor i32 %x, %y
  store volatile i32 %mixed, ptr addrspace(1) %out
  ret void
}
