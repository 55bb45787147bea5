; Remarks say what went, and which rule kept what in a divergent region.
; RUN: %opt -passes=heddle-adce -disable-output -pass-remarks=heddle -pass-remarks-analysis=heddle %s 2>&1 | FileCheck %s --implicit-check-not=remark

; CHECK: remark: {{.*}} kept in a divergent region{{.*}}: it is convergent (R5)
; CHECK: remark: {{.*}} kept in a divergent region{{.*}}: it has a side effect (R4)
; CHECK: remark: {{.*}} kept in a divergent region{{.*}}: it writes or orders memory (R2)
; CHECK: remark: {{.*}} removed dead code: 1 instructions, 0 branches

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, i1 %uniform) convergent {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %first = icmp eq i32 %tid, 0
  br i1 %first, label %alone, label %join
alone:
  %mask = call i32 @llvm.nvvm.activemask()
  %polled = load volatile i32, ptr addrspace(1) %p
  %unused = add i32 %polled, %mask
  store i32 1, ptr addrspace(1) %p
  br label %join
join:
  br i1 %uniform, label %together, label %done
together:
  store i32 2, ptr addrspace(1) %p
  br label %done
done:
  ret void
}
