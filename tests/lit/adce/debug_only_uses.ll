; Two values and a per-thread branch are used only by debug records. Right: all %dead.* and the branch go,
; the remaining code equals what the same file gives with its debug info stripped, and no record names a
; deleted value: "shifted" is best rewritten in terms of %live.tid, "product" becomes unavailable.

; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not=%dead. --implicit-check-not='br i1'
; RUN: %opt -passes=heddle-adce -S < %s | opt -passes=strip -S > %t.after
; RUN: opt -strip-debug < %s | %opt -passes=heddle-adce -S | opt -passes=strip -S | diff - %t.after

; CHECK-LABEL: @debug_only_uses(
; CHECK: %live.tid =
; CHECK: #dbg_value(i32 %live.tid, {{.*}} !DIExpression(DW_OP_plus_uconst, 12, DW_OP_stack_value)
; CHECK: store i32 %live.tid

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @debug_only_uses(ptr addrspace(1) %out, i32 %n) !dbg !4 {
entry:
  %live.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !10
  %dead.shifted = add i32 %live.tid, 12, !dbg !10
    #dbg_value(i32 %dead.shifted, !8, !DIExpression(), !10)
  %dead.inside = icmp ult i32 %live.tid, %n, !dbg !10
  br i1 %dead.inside, label %inside, label %done, !dbg !10
inside:
  %dead.cell = load i32, ptr addrspace(1) %out, !dbg !11
  %dead.product = mul i32 %dead.cell, %n, !dbg !11
    #dbg_value(i32 %dead.product, !9, !DIExpression(), !11)
  br label %done, !dbg !11
done:
  store i32 %live.tid, ptr addrspace(1) %out, !dbg !12
  ret void, !dbg !12
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2, !3}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "kernel.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !{i32 2, !"Dwarf Version", i32 2}
!4 = distinct !DISubprogram(name: "debug_only_uses", scope: !1, file: !1, line: 1, type: !5, spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!5 = !DISubroutineType(types: !6)
!6 = !{null}
!7 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!8 = !DILocalVariable(name: "shifted", scope: !4, file: !1, line: 2, type: !7)
!9 = !DILocalVariable(name: "product", scope: !4, file: !1, line: 3, type: !7)
!10 = !DILocation(line: 2, scope: !4)
!11 = !DILocation(line: 3, scope: !4)
!12 = !DILocation(line: 4, scope: !4)
