; All dynamic shared arrays start at one address, although LLVM takes them for disjoint.
; RUN: %equivalent --filecheck %s
; RUN: %executes %s

; CHECK: st.shared
; CHECK: ld.shared

target triple = "nvptx64-nvidia-cuda"

@words = external addrspace(3) global [0 x i32]
@floats = external addrspace(3) global [0 x float]

define ptx_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) {
  %x = load i32, ptr addrspace(1) %in
  store i32 %x, ptr addrspace(3) @words
  %y = load float, ptr addrspace(3) @floats
  store float %y, ptr addrspace(1) %out
  ret void
}
