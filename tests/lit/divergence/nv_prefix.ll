; A name that starts with __nv_ does not make a function libdevice's mathematics. The first is CUDA's
; aligned malloc, and the second has a body that reads tid.x.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: %div.heap: divergent
; CHECK: %div.lane: divergent

target triple = "nvptx64-nvidia-cuda"
declare ptr @__nv_aligned_device_malloc_impl(i64, i64)
define i32 @__nv_lane(i32 %x) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %r = add i32 %t, %x
  ret i32 %r
}
define ptx_kernel void @k() {
  %div.heap = call ptr @__nv_aligned_device_malloc_impl(i64 64, i64 32)
  %div.lane = call i32 @__nv_lane(i32 1)
  store i32 %div.lane, ptr %div.heap
  ret void
}
