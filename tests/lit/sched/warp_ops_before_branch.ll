; An mma, a shuffle and an activemask read run on the whole warp; only one arm of a lane test uses the results.
; Right: all three stay before the branch, and activemask stays after the bar.warp.sync that gathers the warp.

; RUN: %equivalent --filecheck %s
; RUN: %executes %s --threads 32

; CHECK: mma.sync
; CHECK: shfl.sync
; CHECK: bar.warp.sync
; CHECK: activemask
; CHECK: bra

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @warp_ops_before_branch(ptr addrspace(1) %out, i32 %a, i32 %b) convergent {
entry:
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %tile = call { i32, i32 } @llvm.nvvm.mma.m8n8k16.row.col.s8(i32 %a, i32 %b, i32 %lane, i32 0)
  %neighbour = call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %lane, i32 1, i32 31)
  call void @llvm.nvvm.bar.warp.sync(i32 -1)
  %present = call i32 @llvm.nvvm.activemask()
  %writes = icmp ult i32 %lane, 4
  br i1 %writes, label %write, label %done
write:
  %corner = extractvalue { i32, i32 } %tile, 0
  %s1 = add i32 %corner, %neighbour
  %s2 = add i32 %s1, %present
  %slot = getelementptr i32, ptr addrspace(1) %out, i32 %lane
  store i32 %s2, ptr addrspace(1) %slot
  br label %done
done:
  ret void
}
