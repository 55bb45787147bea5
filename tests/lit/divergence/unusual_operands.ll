; Calls carry metadata and token operands, and an unreachable block holds an instruction that uses itself.
; Right: every pass finishes without a crash or a hang; %div.* are divergent and %uni.scale is uniform.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'unusual_operands':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %uni.scale: grid
; CHECK: %div.value: divergent
; CHECK: %div.scaled: divergent
; CHECK: %div.slot: divergent

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @unusual_operands(ptr addrspace(1) %out, i32 %uni.n) convergent {
entry:
  %token = call token @llvm.experimental.convergence.entry()
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  call void @llvm.nvvm.bar.warp.sync(i32 -1) [ "convergencectrl"(token %token) ]
  %uni.scale = mul i32 %uni.n, 5
  br label %done
orphan:
  %cyclic = add i32 %cyclic, 1
  br label %done
done:
  %div.value = phi i32 [ %div.tid, %entry ], [ %cyclic, %orphan ]
  %div.scaled = mul i32 %div.value, %uni.scale
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.scaled, ptr addrspace(1) %div.slot, !alias.scope !0
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
