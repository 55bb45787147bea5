; heddle measure must count instructions and cycles for sm_75 to sm_89 too, where nvdisasm prints a
; .sectioninfo line, and with ptxas 12.8, which prints .sectionflags for a kernel with a barrier.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p) {
  %x = load i32, ptr addrspace(1) %p
  %y = mul i32 %x, %x
  store i32 %y, ptr addrspace(1) %p
  ret void
}

; RUN: heddle compile %s --arch sm_75 -o - | heddle measure - --json | FileCheck %s
; RUN: heddle compile %s --arch sm_86 -o - | heddle measure - --json | FileCheck %s
; RUN: heddle compile %s --arch sm_120 -o - | heddle measure - --json | FileCheck %s
; CHECK: "instructions": {{[1-9]}}
; CHECK: "cycles": {{[1-9][0-9][0-9]}}
