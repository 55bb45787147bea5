; In a cluster, each block has a rank, and a window of its own for shared memory.
; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK: %rank: block
; CHECK: %rank.by.asm: block
; CHECK: %address: block

target triple = "nvptx64-nvidia-cuda"

@tile = addrspace(3) global i32 undef

define ptx_kernel void @k() {
  %rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()
  %rank.by.asm = call i32 asm "mov.u32 $0, %cluster_ctarank;", "=r"()
  %address = ptrtoint ptr addrspacecast (ptr addrspace(3) @tile to ptr) to i64
  ret void
}
