; Two 128-bit sums, a 128-bit difference and an asm carry chain share one block and one hidden carry flag.
; Right: each addc or subc follows its own add.cc or sub.cc with no other writer of the flag between them.
; In @high_half_only the add.cc stays although its register result is unused.

; RUN: %equivalent --filecheck %s
; RUN: %executes %s

; CHECK-LABEL: .entry carry_chains
; CHECK: {{(add|sub)}}.cc.
; CHECK-NOT: {{(add|sub)}}.cc.
; CHECK: {{addc|subc}}
; CHECK: {{(add|sub)}}.cc.
; CHECK-NOT: {{(add|sub)}}.cc.
; CHECK: {{addc|subc}}
; CHECK: {{(add|sub)}}.cc.
; CHECK-NOT: {{(add|sub)}}.cc.
; CHECK: {{addc|subc}}
; CHECK: {{(add|sub)}}.cc.
; CHECK-NOT: {{(add|sub)}}.cc.
; CHECK: {{addc|subc}}
; CHECK-LABEL: .entry high_half_only
; CHECK: add.cc.s64
; CHECK: addc

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @carry_chains(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i128 %a, i128 %b, i32 %lo, i32 %hi) {
  %slow = load i128, ptr addrspace(1) %in
  %sum.slow = add i128 %slow, %a
  %sum.fast = add i128 %a, %b
  %difference = sub i128 %b, %slow
  %asm.low = call i32 asm sideeffect "add.cc.u32 $0, $1, $1;", "=r,r"(i32 %lo)
  %asm.high = call i32 asm sideeffect "addc.u32 $0, $1, $1;", "=r,r"(i32 %hi)
  store i128 %sum.slow, ptr addrspace(1) %out
  %out1 = getelementptr i128, ptr addrspace(1) %out, i32 1
  store i128 %sum.fast, ptr addrspace(1) %out1
  %out2 = getelementptr i128, ptr addrspace(1) %out, i32 2
  store i128 %difference, ptr addrspace(1) %out2
  %out3 = getelementptr i128, ptr addrspace(1) %out, i32 3
  %mixed = xor i32 %asm.low, %asm.high
  store i32 %mixed, ptr addrspace(1) %out3
  ret void
}

define ptx_kernel void @high_half_only(ptr addrspace(1) %out, i128 %a, i128 %b) {
  %sum = add i128 %a, %b
  %shifted = lshr i128 %sum, 64
  %high = trunc i128 %shifted to i64
  store i64 %high, ptr addrspace(1) %out
  ret void
}
