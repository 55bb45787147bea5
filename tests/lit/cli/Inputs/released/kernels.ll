; Something for each field of the JSON: nested and counted loops, an irreducible cycle, and a finding with a location.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @faults(ptr addrspace(1) %p, i32 %n) !dbg !3 {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !5
  %low = icmp ult i32 %thread, 16, !dbg !5
  br i1 %low, label %wait, label %outer, !dbg !5
wait:
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0), !dbg !5
  br label %outer
outer:
  %i = phi i32 [0, %entry], [0, %wait], [%i.next, %latch]
  br label %inner
inner:
  %j = phi i32 [0, %outer], [%j.next, %inner]
  %index = add i32 %j, %thread
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %index
  %old = load i32, ptr addrspace(1) %at
  %new = add i32 %old, %i
  store i32 %new, ptr addrspace(1) %at
  %j.next = add nuw nsw i32 %j, 1
  %more = icmp ult i32 %j.next, 8
  br i1 %more, label %inner, label %latch
latch:
  %i.next = add nuw nsw i32 %i, 1
  %again = icmp ult i32 %i.next, %n
  br i1 %again, label %outer, label %done
done:
  ret void
}

define void @tangle(ptr %p, i1 %first) {
entry:
  br i1 %first, label %left, label %right
left:
  store volatile i32 1, ptr %p
  br label %right
right:
  %flag = load volatile i32, ptr %p
  %stay = icmp eq i32 %flag, 0
  br i1 %stay, label %left, label %done
done:
  ret void
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: !1, emissionKind: DebugDirectivesOnly)
!1 = !DIFile(filename: "kernels.cu", directory: "")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "faults", scope: !1, file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocation(line: 2, column: 3, scope: !3)
