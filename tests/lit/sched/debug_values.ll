; Debug info changes no instruction, and under any order a DBG_VALUE follows the value that it names.
; RUN: %llc -heddle-scheduler=random %s -o - | grep -E '^\s+[a-z]' > %t.debug
; RUN: opt -strip-debug %s | %llc -heddle-scheduler=random | grep -E '^\s+[a-z]' | diff - %t.debug
; RUN: %llc -heddle-scheduler=random -heddle-seed=1 %s -o /dev/null -print-before=livevars 2>&1 | FileCheck %s
; RUN: %llc -heddle-scheduler=random -heddle-seed=2 %s -o /dev/null -print-before=livevars 2>&1 | FileCheck %s
; RUN: %llc -heddle-scheduler=random -heddle-seed=3 %s -o /dev/null -print-before=livevars 2>&1 | FileCheck %s

; CHECK: [[PRODUCT:%[0-9]+]]:b32 = MULT32rr {{.*}} kernel.c:2
; CHECK: DBG_VALUE [[PRODUCT]]:b32

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, i32 %x, i32 %y) !dbg !3 {
  %product = mul i32 %x, %y, !dbg !6
  store i32 %x, ptr addrspace(1) %a, !dbg !7
    #dbg_value(i32 %product, !5, !DIExpression(), !7)
  store i32 %product, ptr addrspace(1) %b, !dbg !7
  ret void, !dbg !7
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, isOptimized: true, emissionKind: FullDebug)
!1 = !DIFile(filename: "kernel.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "k", scope: !1, file: !1, line: 1, type: !DISubroutineType(types: !{null}), spFlags: DISPFlagDefinition | DISPFlagOptimized, unit: !0)
!4 = !DIBasicType(name: "int", size: 32, encoding: DW_ATE_signed)
!5 = !DILocalVariable(name: "product", scope: !3, file: !1, line: 2, type: !4)
!6 = !DILocation(line: 2, scope: !3)
!7 = !DILocation(line: 3, scope: !3)
