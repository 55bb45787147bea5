; With Heddle's marks LLVM's structuriser leaves a branch on blockIdx alone, and still takes one on threadIdx.
; RUN: %opt -passes='heddle-annotate,heddle-adce,structurizecfg<skip-uniform-regions>' -S %s | FileCheck %s
; RUN: opt -passes='structurizecfg<skip-uniform-regions>' -S %s | FileCheck %s --check-prefix=STOCK

; CHECK-LABEL: @by_block(
; CHECK: ctaid.x() [[MARK:#[0-9]+]], !heddle.uniformity [[BLOCK:![0-9]+]]
; CHECK-NOT: Flow
; CHECK-LABEL: @by_thread(
; CHECK: tid.x(), !heddle.uniformity [[DIVERGENT:![0-9]+]]
; CHECK: Flow
; CHECK: attributes [[MARK]] = { nodivergencesource }
; CHECK: [[BLOCK]] = !{!"block"}
; CHECK: [[DIVERGENT]] = !{!"divergent"}

; STOCK-LABEL: @by_block(
; STOCK: Flow
; STOCK-LABEL: @by_thread(

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @by_block(ptr addrspace(1) %p) {
entry:
  %id = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %first = icmp eq i32 %id, 0
  br i1 %first, label %one, label %two
one:
  store i32 1, ptr addrspace(1) %p
  br label %done
two:
  store i32 2, ptr addrspace(1) %p
  br label %done
done:
  ret void
}

define ptx_kernel void @by_thread(ptr addrspace(1) %p) {
entry:
  %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = icmp eq i32 %id, 0
  br i1 %first, label %one, label %two
one:
  store i32 1, ptr addrspace(1) %p
  br label %done
two:
  store i32 2, ptr addrspace(1) %p
  br label %done
done:
  ret void
}
