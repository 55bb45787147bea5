; Every name that reaches the page is markup.
define internal ptx_kernel void @"<img src=x onerror=alert(1)>"(ptr %p) !dbg !3 {
"</text></svg><script>alert(2)</script>":
  %"<b>&lt;\22" = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !4
  %low = icmp ult i32 %"<b>&lt;\22", 7, !dbg !4
  br i1 %low, label %"&amp;\5C\22]; x -> y [", label %done, !dbg !4
"&amp;\5C\22]; x -> y [":
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0), !dbg !4
  store i32 %"<b>&lt;\22", ptr %p, !dbg !4
  br label %done
done:
  ret void
}

!llvm.module.flags = !{!0}
!llvm.dbg.cu = !{!1}
!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = distinct !DICompileUnit(language: DW_LANG_C, file: !2, emissionKind: DebugDirectivesOnly)
!2 = !DIFile(filename: "\22><iframe src=x>.cu", directory: "")
!3 = distinct !DISubprogram(name: "k", file: !2, line: 1, type: !5, unit: !1, spFlags: DISPFlagDefinition)
!4 = !DILocation(line: 2, scope: !3)
!5 = !DISubroutineType(types: !{})
