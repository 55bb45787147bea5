; Slots that meet in a select, and whose loads only feed their own stores, go with all that they hold.
; RUN: %opt -passes=heddle-dead-slots -pass-remarks=heddle -S %s 2> %t | FileCheck %s --implicit-check-not=%dead
; RUN: FileCheck %s --check-prefix=REMARK --input-file %t
; RUN: %opt -passes=heddle -S %s | FileCheck %s --implicit-check-not=%dead
; RUN: %opt -passes=heddle -heddle-dead-slots=off -S %s | FileCheck %s --check-prefix=KEPT
; RUN: %executes %s

; REMARK: removed 3 writes to stack slots that nothing live reads
; CHECK: %live.result = load float, ptr %live.slot
; KEPT: store float %dead.sum

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, ptr byval(float) %copy, i1 %which, float %x) {
  %dead.slot = alloca float
  %live.slot = alloca float
  call void @llvm.lifetime.start.p0(ptr %dead.slot)
  call void @llvm.memset.p0.i64(ptr %dead.slot, i8 0, i64 4, i1 false)
  store float %x, ptr %live.slot
  %dead.either = select i1 %which, ptr %dead.slot, ptr %copy
  %dead.old = load float, ptr %dead.either
  %dead.sum = fadd float %dead.old, %x
  store float %dead.sum, ptr %dead.either
  %live.result = load float, ptr %live.slot
  store float %live.result, ptr addrspace(1) %out
  ret void
}
