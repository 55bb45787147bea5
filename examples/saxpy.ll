; y = a * x + y, four elements a thread. PTX cannot say that x and y are distinct, so with stock
; LLVM each load waits behind the store before it. With Heddle, all the loads go first.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @saxpy(float %a, ptr addrspace(1) noalias %x, ptr addrspace(1) noalias %y) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = shl i32 %block, 10
  %index = add i32 %first, %thread
  %x.0 = getelementptr float, ptr addrspace(1) %x, i32 %index
  %y.0 = getelementptr float, ptr addrspace(1) %y, i32 %index

  %in.0 = load float, ptr addrspace(1) %x.0
  %old.0 = load float, ptr addrspace(1) %y.0
  %new.0 = call float @llvm.fma.f32(float %a, float %in.0, float %old.0)
  store float %new.0, ptr addrspace(1) %y.0

  %x.1 = getelementptr float, ptr addrspace(1) %x.0, i32 256
  %y.1 = getelementptr float, ptr addrspace(1) %y.0, i32 256
  %in.1 = load float, ptr addrspace(1) %x.1
  %old.1 = load float, ptr addrspace(1) %y.1
  %new.1 = call float @llvm.fma.f32(float %a, float %in.1, float %old.1)
  store float %new.1, ptr addrspace(1) %y.1

  %x.2 = getelementptr float, ptr addrspace(1) %x.0, i32 512
  %y.2 = getelementptr float, ptr addrspace(1) %y.0, i32 512
  %in.2 = load float, ptr addrspace(1) %x.2
  %old.2 = load float, ptr addrspace(1) %y.2
  %new.2 = call float @llvm.fma.f32(float %a, float %in.2, float %old.2)
  store float %new.2, ptr addrspace(1) %y.2

  %x.3 = getelementptr float, ptr addrspace(1) %x.0, i32 768
  %y.3 = getelementptr float, ptr addrspace(1) %y.0, i32 768
  %in.3 = load float, ptr addrspace(1) %x.3
  %old.3 = load float, ptr addrspace(1) %y.3
  %new.3 = call float @llvm.fma.f32(float %a, float %in.3, float %old.3)
  store float %new.3, ptr addrspace(1) %y.3
  ret void
}
