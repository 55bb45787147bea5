; measure, report and --tune must take a module for separate compilation, as `ptxas -c` does.
target triple = "nvptx64-nvidia-cuda"
declare float @elsewhere(float)

define ptx_kernel void @k(ptr addrspace(1) %p) {
  %x = load float, ptr addrspace(1) %p
  %y = call float @elsewhere(float %x)
  store float %y, ptr addrspace(1) %p
  ret void
}

; RUN: %compile %s --tune -o - | heddle measure - --json | FileCheck %s
; RUN: heddle report %s -o - | grep "figures are ptxas's"
; CHECK: "name": "k",
; CHECK: "instructions": {{[1-9]}}
