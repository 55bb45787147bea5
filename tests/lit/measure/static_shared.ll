; 48 KiB of static shared memory: 4 blocks, so 16 warps, fit on sm_90 whatever the registers are.
target triple = "nvptx64-nvidia-cuda"
@smem = internal addrspace(3) global [49152 x i8] undef, align 16
define ptx_kernel void @k(ptr addrspace(1) %p) "nvvm.reqntid"="128" {
  %v = load volatile i32, ptr addrspace(3) @smem
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; RUN: %stock %s -o - | heddle measure - --json | FileCheck %s
; Under separate compilation ptxas leaves shared memory to the linker.
; RUN: sed 's/^  ret void/  call void @elsewhere() ret void/; $a declare void @elsewhere()' %s | %stock \
; RUN:   | heddle measure - --json | FileCheck %s
; CHECK: "shared_bytes": 49152,
; CHECK: "warps": 16,
