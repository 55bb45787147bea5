; Without noalias, a load stays after a store, a store after a load, and two stores in order.
; RUN: %equivalent --filecheck %s

; CHECK: st.global.b32 [{{.*}}], 1;
; CHECK: ld.global
; CHECK: st.global.b32 [{{.*}}], 2;
; CHECK: st.global.b32 [{{.*}}], %r

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %c, ptr addrspace(1) %d) {
  store i32 1, ptr addrspace(1) %a
  %x = load i32, ptr addrspace(1) %b
  store i32 2, ptr addrspace(1) %c
  store i32 %x, ptr addrspace(1) %d
  ret void
}
