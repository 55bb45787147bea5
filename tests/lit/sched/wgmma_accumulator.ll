; Needs -mcpu=sm_90a. An asynchronous wgmma writes its accumulator registers until wait_group returns.
; Right: fence, mma_async, commit_group and wait_group keep their order; the accumulators are set before the
; fence and no instruction reads or copies them between mma_async and wait_group. In @tied_wait the wait
; passes them through as operands; in @plain_wait only the order in the block says so.

; RUN: %equivalent --filecheck %s

; CHECK-LABEL: .entry tied_wait
; CHECK-COUNT-2: ld.global
; CHECK: wgmma.fence
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.mma_async{{.*}};
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.commit_group
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.wait_group
; CHECK: xor.b32
; CHECK-LABEL: .entry plain_wait
; CHECK-COUNT-2: ld.global
; CHECK: wgmma.fence
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.mma_async{{.*}};
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.commit_group
; CHECK-NOT: %r{{[0-9]}}
; CHECK: wgmma.wait_group
; CHECK: xor.b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @tied_wait(ptr addrspace(1) %out, i64 %a, i64 %b) convergent {
  %seed0 = load i32, ptr addrspace(1) %out
  %out.next = getelementptr i32, ptr addrspace(1) %out, i32 1
  %seed1 = load i32, ptr addrspace(1) %out.next
  call void @llvm.nvvm.wgmma.fence.sync.aligned()
  %busy = call { i32, i32 } asm sideeffect "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {$0, $1}, $4, $5, 1, 1, 1, 0, 0;", "=r,=r,0,1,l,l"(i32 %seed0, i32 %seed1, i64 %a, i64 %b) convergent
  %busy0 = extractvalue { i32, i32 } %busy, 0
  %busy1 = extractvalue { i32, i32 } %busy, 1
  call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
  %ready = call { i32, i32 } asm sideeffect "wgmma.wait_group.sync.aligned 0;", "=r,=r,0,1"(i32 %busy0, i32 %busy1) convergent
  %ready0 = extractvalue { i32, i32 } %ready, 0
  %ready1 = extractvalue { i32, i32 } %ready, 1
  %folded = xor i32 %ready0, %ready1
  store i32 %folded, ptr addrspace(1) %out
  ret void
}

define ptx_kernel void @plain_wait(ptr addrspace(1) %out, i64 %a, i64 %b) convergent {
  %seed0 = load i32, ptr addrspace(1) %out
  %out.next = getelementptr i32, ptr addrspace(1) %out, i32 1
  %seed1 = load i32, ptr addrspace(1) %out.next
  call void @llvm.nvvm.wgmma.fence.sync.aligned()
  %busy = call { i32, i32 } asm sideeffect "wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {$0, $1}, $4, $5, 1, 1, 1, 0, 0;", "=r,=r,0,1,l,l"(i32 %seed0, i32 %seed1, i64 %a, i64 %b) convergent
  call void @llvm.nvvm.wgmma.commit_group.sync.aligned()
  call void @llvm.nvvm.wgmma.wait_group.sync.aligned(i64 0)
  %ready0 = extractvalue { i32, i32 } %busy, 0
  %ready1 = extractvalue { i32, i32 } %busy, 1
  %folded = xor i32 %ready0, %ready1
  store i32 %folded, ptr addrspace(1) %out
  ret void
}
