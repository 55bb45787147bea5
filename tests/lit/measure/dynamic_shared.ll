; Launched with 100 KiB of dynamic shared memory, 2 blocks, so 8 warps, fit on sm_90.
target triple = "nvptx64-nvidia-cuda"
@smem = external addrspace(3) global [0 x i8], align 16
define ptx_kernel void @k(ptr addrspace(1) %p) "nvvm.reqntid"="128" {
  %v = load volatile i32, ptr addrspace(3) @smem
  store i32 %v, ptr addrspace(1) %p
  ret void
}

; RUN: echo '{"format": 1, "launches": [{"kernel": "k", "block": [128], "shared_bytes": 102400}]}' > %t.json
; RUN: %stock %s -o - | heddle measure - --launch %t.json --json | FileCheck %s
; CHECK: "shared_bytes": 102400,
; CHECK: "warps": 8,
; CHECK: "launches": []
