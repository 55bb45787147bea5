; The same address names different memory in each thread: a stack slot, a by-value argument that is written,
; and a generic pointer that may point at either. Right: all reads of them (%div.*) are divergent, the
; va_arg too; plain loads from one global, constant or kernel-parameter address (%uni.*) are uniform.
; %maybe.* race with other warps, so lanes that are not in lockstep can read different values.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'private_memory':
; CHECK: %uni.stack: grid
; CHECK: %div.tid: divergent
; CHECK: %div.generic: divergent
; CHECK: %div.local: divergent
; CHECK: %div.byval: divergent
; CHECK: %div.either: divergent
; CHECK: %uni.global: warp
; CHECK: %uni.global.via.generic: warp
; CHECK: %uni.constant: grid
; CHECK: %maybe.volatile: divergent
; CHECK: %maybe.atomic: divergent
; CHECK: %div.s1: divergent
; CHECK: %div.s2: divergent
; CHECK: %uni.s3: warp
; CHECK: %div.s4: divergent
; CHECK: %div.s5: divergent
; CHECK: %div.s6: divergent
; CHECK: %div.slot: divergent
; CHECK-LABEL: Divergence for function 'read_only_byval':
; CHECK: %uni.field: grid
; CHECK-LABEL: Divergence for function 'first_vararg':
; CHECK: %div.vararg: divergent

target triple = "nvptx64-nvidia-cuda"

@table = addrspace(4) constant [2 x i32] [i32 4, i32 8]

define ptx_kernel void @private_memory(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr byval(i32) align 4 %copy, i1 %uni.stack) {
  %cell = alloca i32
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %div.tid, ptr %cell
  store i32 %div.tid, ptr %copy
  %div.generic = load i32, ptr %cell
  %cell.local = addrspacecast ptr %cell to ptr addrspace(5)
  %div.local = load i32, ptr addrspace(5) %cell.local
  %div.byval = load i32, ptr %copy
  %in.generic = addrspacecast ptr addrspace(1) %in to ptr
  %either = select i1 %uni.stack, ptr %cell, ptr %in.generic
  %div.either = load i32, ptr %either
  %uni.global = load i32, ptr addrspace(1) %in
  %uni.global.via.generic = load i32, ptr %in.generic
  %uni.constant = load i32, ptr addrspace(4) @table
  %maybe.volatile = load volatile i32, ptr addrspace(1) %in
  %maybe.atomic = load atomic i32, ptr addrspace(1) %in acquire, align 4
  %div.s1 = add i32 %div.generic, %div.local
  %div.s2 = add i32 %div.byval, %div.either
  %uni.s3 = add i32 %uni.global, %uni.constant
  %div.s4 = add i32 %div.s1, %div.s2
  %div.s5 = add i32 %div.s4, %uni.s3
  %div.s6 = add i32 %div.s5, %uni.global.via.generic
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.s6, ptr addrspace(1) %div.slot
  ret void
}

define ptx_kernel void @read_only_byval(ptr addrspace(1) %out, ptr readonly byval(i32) align 4 %config) {
  %uni.field = load i32, ptr %config
  store i32 %uni.field, ptr addrspace(1) %out
  ret void
}

define i32 @first_vararg(...) {
  %list = alloca ptr
  call void @llvm.va_start.p0(ptr %list)
  %div.vararg = va_arg ptr %list, i32
  call void @llvm.va_end.p0(ptr %list)
  ret i32 %div.vararg
}
