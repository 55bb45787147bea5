; Each machine pass reorders by itself, and with both off the PTX is llc's.
; RUN: %stock %s -o %t.stock
; RUN: %llc -heddle-scheduler=random -heddle-enable-misched=off %s -o - | not diff -q - %t.stock
; RUN: %llc -heddle-scheduler=random -heddle-enable-post-misched=off %s -o - | not diff -q - %t.stock
; RUN: %llc -heddle-scheduler=random -heddle-enable-misched=off -heddle-enable-post-misched=off %s -o - | diff - %t.stock
;
; The model sees nothing here that ptxas could not do itself, so the order changes only on request.
; RUN: %llc %s -o - | diff - %t.stock
; RUN: %llc -heddle-keep-if-worse %s -o - | FileCheck %s

; CHECK: ld.global
; CHECK: st.shared

target triple = "nvptx64-nvidia-cuda"

@cell = addrspace(3) global i32 undef

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %x, i32 %y) {
  %product = mul i32 %x, %y
  store i32 %product, ptr addrspace(3) @cell
  %old = load i32, ptr addrspace(1) %p
  %new = xor i32 %old, %y
  store i32 %new, ptr addrspace(1) %p
  ret void
}
