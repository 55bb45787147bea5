; A volatile load does not go through the read-only cache, though its pointer is noalias and readonly.
; RUN: %llc %s -o %t.ptx && FileCheck %s --input-file %t.ptx && ptxas -arch=sm_90 %t.ptx -o /dev/null
; RUN: %llc -heddle-guard-accesses=off %s -o - | FileCheck %s --check-prefix=OFF

; CHECK:       ld.volatile.global.b32
; CHECK:       ld.volatile.global.v2.b64
; CHECK:       ld.volatile.global.b8
; CHECK:       ld.global.nc.b32
; OFF-COUNT-2: ld.global.nc

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr noalias readonly %in, ptr %out) {
  %word = load volatile i32, ptr %in
  store volatile i32 %word, ptr %out
  %pair = load volatile <2 x i64>, ptr %in
  store volatile <2 x i64> %pair, ptr %out
  %bit = load volatile i1, ptr %in
  store volatile i1 %bit, ptr %out
  ret void
}

define ptx_kernel void @plain(ptr noalias readonly %in, ptr %out) {
  %word = load i32, ptr %in
  store i32 %word, ptr %out
  ret void
}
