; Volatile accesses keep their order, and no plain access crosses one, although nothing aliases.
; RUN: %equivalent --filecheck %s

; CHECK: st.global.b32
; CHECK: st.volatile.global
; CHECK: ld.volatile.global
; CHECK: ld.global.b32
; CHECK: ld.relaxed
; CHECK: st.global.b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, ptr addrspace(1) noalias %c,
                          ptr addrspace(1) noalias %d, ptr addrspace(1) noalias %e, i32 %x) {
  store i32 %x, ptr addrspace(1) %a
  store volatile i32 1, ptr addrspace(1) %b
  %flag = load volatile i32, ptr addrspace(1) %c
  %plain = load i32, ptr addrspace(1) %d
  %atomic = load atomic i32, ptr addrspace(1) %e monotonic, align 4
  %partial = add i32 %flag, %plain
  %sum = add i32 %partial, %atomic
  store i32 %sum, ptr addrspace(1) %d
  ret void
}
