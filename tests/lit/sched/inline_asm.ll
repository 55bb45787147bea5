; An access in asm may touch anything in its space, and asm that cannot be read holds everything back.
; RUN: %equivalent --filecheck %s
; RUN: %executes %s

; CHECK: st.global.b32
; CHECK: ld.global.u32
; CHECK: st.global.u32
; CHECK: ld.global.b32
; CHECK: { .reg .pred open;
; CHECK-NOT: {{^\s*(ld|st|add|xor)}}
; CHECK: }

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, ptr addrspace(1) noalias %c, i32 %n) {
  store i32 %n, ptr addrspace(1) %a
  %x = call i32 asm sideeffect "ld.global.u32 $0, [$1];", "=r,l"(ptr addrspace(1) %b)
  call void asm "st.global.u32 [$0], $1;", "l,r,~{memory}"(ptr addrspace(1) %c, i32 %n)
  %y = load i32, ptr addrspace(1) %b
  call void asm sideeffect "{ .reg .pred open;", ""()
  call void asm sideeffect "}", ""()
  %sum = add i32 %x, %y
  store i32 %sum, ptr addrspace(1) %a
  ret void
}
