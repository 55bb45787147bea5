; A shared load against a chain of three integer operations: the longer one goes first.
; The table says 29 cycles against 12. Without it they are sched-high-latency-cycles against 3.
; RUN: %sched %s -o - -heddle-sched-high-latency-cycles=2 | FileCheck %s --check-prefix=LOAD
; RUN: %sched %s -o - -heddle-schedmodel=off | FileCheck %s --check-prefix=LOAD
; RUN: %sched %s -o - -heddle-schedmodel=off -heddle-sched-high-latency-cycles=2 | FileCheck %s --check-prefix=CHAIN
; RUN: %sched %s -o - -mcpu=sm_60 -heddle-sched-high-latency-cycles=2 | FileCheck %s --check-prefix=CHAIN
;
; DEFINE: %{path} = %llc %s -o /dev/null -heddle-print-sched-critical -heddle-enable-post-misched=off
; RUN: %{path} -mcpu=sm_70 2>&1 | FileCheck %s --check-prefix=PATH -DCYCLES=20
; RUN: %{path} -mcpu=sm_120 2>&1 | FileCheck %s --check-prefix=PATH -DCYCLES=29
; RUN: %{path} -mcpu=sm_60 2>&1 | FileCheck %s --check-prefix=PATH -DCYCLES=25

; LOAD: ld.shared
; LOAD: xor.b32
; CHAIN: xor.b32
; CHAIN: ld.shared
; PATH: k, pre-ra, bb0 at 3: 4 instructions, critical path [[CYCLES]] cycles

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(3) %p, i32 %n) {
  call void asm sideeffect "{ // $0 $1", "l,r"(ptr addrspace(3) %p, i32 %n)
  %a = xor i32 %n, 1
  %b = mul i32 %a, 7
  %c = sub i32 %b, %n
  %x = load i32, ptr addrspace(3) %p
  call void asm sideeffect "} // $0 $1", "r,r"(i32 %c, i32 %x)
  ret void
}
