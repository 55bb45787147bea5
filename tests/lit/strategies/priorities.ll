; With every priority off the original order stands. Each one, turned on alone, changes it.
; DEFINE: %{none} = %sched %s -o - -heddle-enable-post-misched=off -heddle-topo-sort-begin=off \
; DEFINE:   -heddle-max-sched-reorder=0 -heddle-disable-sched-critical-path -heddle-disable-sched-height \
; DEFINE:   -heddle-disable-sched-reg-pressure -heddle-disable-sched-live-uses \
; DEFINE:   -heddle-disable-sched-stalls -heddle-disable-sched-physreg-join
; RUN: %stock %s -o %t.stock
; RUN: %{none} | diff - %t.stock
; RUN: %{none} -heddle-disable-sched-critical-path=off | FileCheck %s --check-prefix=CRITICAL
; RUN: %{none} -heddle-disable-sched-height=off | FileCheck %s --check-prefix=HEIGHT
; RUN: %{none} -heddle-disable-sched-reg-pressure=off | FileCheck %s --check-prefix=PRESSURE
; RUN: %{none} -heddle-disable-sched-live-uses=off | FileCheck %s --check-prefix=USES
; RUN: %{none} -heddle-disable-sched-stalls=off | FileCheck %s --check-prefix=STALLS
; RUN: %{none} -heddle-disable-sched-physreg-join=off | FileCheck %s --check-prefix=JOIN

target triple = "nvptx64-nvidia-cuda"

; The division has the longer path behind it.
; CRITICAL-LABEL: critical_path(
; CRITICAL: div.u32
; CRITICAL: xor.b32
define ptx_kernel void @critical_path(ptr addrspace(1) %p) {
  %x = load volatile i32, ptr addrspace(1) %p
  %y = load volatile i32, ptr addrspace(1) %p
  %quick = xor i32 %x, %y
  %slow = udiv i32 %x, %y
  %sum = add i32 %quick, %slow
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

; The product's operand is there; the xor's is still being loaded.
; HEIGHT-LABEL: scheduled_height(
; HEIGHT: mul.lo
; HEIGHT: xor.b32
define ptx_kernel void @scheduled_height(ptr addrspace(1) %p, i32 %n) {
  %x = load volatile i32, ptr addrspace(1) %p
  %waits = xor i32 %x, 5
  %ready = mul i32 %n, 7
  %sum = sub i32 %waits, %ready
  store i32 %sum, ptr addrspace(1) %p
  ret void
}

; The xor ends two live values, and the product none. It also reads two, and the product one.
; PRESSURE-LABEL: pressure_and_uses(
; PRESSURE: xor.b32
; PRESSURE: mul.lo
; USES-LABEL: pressure_and_uses(
; USES: xor.b32
; USES: mul.lo
define ptx_kernel void @pressure_and_uses(ptr addrspace(1) %p) {
  %a = load volatile i32, ptr addrspace(1) %p
  %b = load volatile i32, ptr addrspace(1) %p
  %c = load volatile i32, ptr addrspace(1) %p
  %opens = mul i32 %c, 7
  %closes = xor i32 %a, %b
  store volatile i32 %opens, ptr addrspace(1) %p
  store volatile i32 %closes, ptr addrspace(1) %p
  store volatile i32 %c, ptr addrspace(1) %p
  ret void
}

; The special-function unit is busy with the sine, so the product goes before the cosine.
; STALLS-LABEL: no_stall(
; STALLS: sin.approx
; STALLS: mul.rn
; STALLS: cos.approx
define ptx_kernel void @no_stall(ptr addrspace(1) %p) {
  %x = load volatile float, ptr addrspace(1) %p
  %sine = call float @llvm.nvvm.sin.approx.f(float %x)
  %cosine = call float @llvm.nvvm.cos.approx.f(float %x)
  %square = fmul float %x, %x
  %all = call float @llvm.fma.f32(float %sine, float %cosine, float %square)
  store float %all, ptr addrspace(1) %p
  ret void
}

; The old state is stored before the new one is made, so they share a register and need no copy.
; JOIN-LABEL: register_join(
; JOIN: // %loop
; JOIN-NOT: mov.b32
; JOIN: st.volatile
; JOIN: mul.lo
; JOIN-NOT: mov.b32
; JOIN: bra
define ptx_kernel void @register_join(ptr addrspace(1) %p, i32 %n) {
entry:
  br label %loop
loop:
  %state = phi i32 [ %n, %entry ], [ %next, %loop ]
  %next = mul i32 %state, 7
  store volatile i32 %state, ptr addrspace(1) %p
  %more = icmp ugt i32 %next, 9
  br i1 %more, label %loop, label %done
done:
  ret void
}
