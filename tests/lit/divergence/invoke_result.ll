; A callee that returns the thread index is reached by invoke, not call, with no operands.
; Right: %div.index and %div.scaled are divergent, just as they would be after a call.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'thread_index':
; CHECK: %div.tid: divergent
; CHECK-LABEL: Divergence for function 'invoke_result':
; CHECK: %div.index: divergent
; CHECK: %div.scaled: divergent
; CHECK: %div.slot: divergent

target triple = "nvptx64-nvidia-cuda"

declare i32 @personality(...)

define i32 @thread_index() noinline {
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  ret i32 %div.tid
}

define ptx_kernel void @invoke_result(ptr addrspace(1) %out) personality ptr @personality {
entry:
  %div.index = invoke i32 @thread_index() to label %normal unwind label %cleanup
normal:
  %div.scaled = shl i32 %div.index, 1
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.index
  store i32 %div.scaled, ptr addrspace(1) %div.slot
  ret void
cleanup:
  %pad = landingpad { ptr, i32 } cleanup
  unreachable
}
