; RUN: %sched %s -o /dev/null -heddle-print-sched -heddle-enable-post-misched=off 2>&1 | FileCheck %s
; RUN: rm -rf %t && %llc %s -o /dev/null -heddle-dot-sched=%t
; RUN: FileCheck %s --check-prefix=DOT --input-file %t/k.pre-ra.bb0.0.dot
; RUN: not %llc %s -o /dev/null -heddle-dot-sched=%s 2>&1 | FileCheck %s --check-prefix=UNWRITABLE

; CHECK:      k, pre-ra, bb0 at 0: 6 instructions, critical path 272 cycles
; CHECK-NEXT: cycle height slack distance pressure instruction
; CHECK-NEXT:     0    272     0        4        0 %0 = LD_i64
; CHECK-NEXT:     1      13   259     -255        0 %{{[0-9]+}} = LD_i32
; CHECK:          4    268     0      263        1 %{{[0-9]+}} = LD_i32 %0
; CHECK:      272 cycles; cost 4.61, in the original order

; DOT: digraph {
; DOT: label = "%0 = LD_i64", shape = box, color = red
; DOT: label = "%{{[0-9]+}} = MULT32ri %{{[0-9]+}}", shape = box]
; DOT: label = "True 263", style = solid, color = red

; UNWRITABLE: cannot write graphs to

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %scaled = mul i32 %n, 7
  %x = load i32, ptr addrspace(1) %p
  %mixed = xor i32 %x, %scaled
  store i32 %mixed, ptr addrspace(1) %p
  ret void
}
