; An atomic keeps the system's scope where the first IR stage runs alone, and a stock llc follows.
; RUN: %opt -mcpu=sm_90 -passes=heddle %s | %stock | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; CHECK: atom{{.*}}.sys.
define ptx_kernel void @count(ptr %total) {
  %old = call i32 @llvm.nvvm.atomic.add.gen.i.sys(ptr %total, i32 1)
  ret void
}
