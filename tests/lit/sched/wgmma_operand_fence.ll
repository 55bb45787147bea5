; An empty asm passes the accumulator on under another name. It is still read only after the wait.
; RUN: %equivalent --filecheck %s

; CHECK: wgmma.wait_group
; CHECK: xor.b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i64 %a, i64 %b, i32 %seed0, i32 %seed1) convergent {
  call void @llvm.nvvm.wgmma.fence.sync.aligned()
  %busy = call { i32, i32 } asm sideeffect "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {$0, $1}, $4, $5, 1, 1, 1, 0, 0;", "=r,=r,0,1,l,l"(i32 %seed0, i32 %seed1, i64 %a, i64 %b) convergent
  call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
  %busy0 = extractvalue { i32, i32 } %busy, 0
  %fenced = call i32 asm sideeffect "", "=r,0,~{memory}"(i32 %busy0)
  call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 0)
  %folded = xor i32 %fenced, 5
  store i32 %folded, ptr addrspace(1) %out
  ret void
}
