; In each kernel LLVM copies %header into %latch, where its access belongs to the next iteration.
; Within one iteration, it overlaps no access of the latch.
; RUN: %equivalent --filecheck %s
; RUN: %sched %s -o - | FileCheck %s --check-prefix=APART
; RUN: %executes %s

target triple = "nvptx64-nvidia-cuda"

; The store is split in two. Both halves and the load name %p, so LLVM would compare only offsets.
; CHECK-LABEL: .entry same_pointer(
; CHECK: %latch
; CHECK: st.global.b16 [%rd{{[0-9]+}}+4]
; CHECK: ld.global.b32
define ptx_kernel void @same_pointer(ptr addrspace(1) %a, i32 %n) {
entry:
  br label %header
inner:
  %sum = phi i32 [ %x, %header ], [ %sum.next, %inner ]
  %j = phi i32 [ %i, %header ], [ %j.next, %inner ]
  %sum.next = mul i32 %sum, 3
  %j.next = add i32 %j, 1
  %again = trunc i32 %j.next to i1
  br i1 %again, label %inner, label %test
test:
  %more = icmp ult i32 %j.next, %n
  br i1 %more, label %latch, label %exit
latch:
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  store <3 x i16> splat (i16 7), ptr addrspace(1) %p, align 4
  br label %header
header:
  %p = phi ptr addrspace(1) [ %a, %entry ], [ %q, %latch ]
  %i = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %x = load i32, ptr addrspace(1) %p
  br label %inner
exit:
  store i32 %sum.next, ptr addrspace(1) %a
  ret void
}

; Here a store is copied, and its scope too holds for one iteration only.
; CHECK-LABEL: .entry scoped_store(
; CHECK: %latch
; CHECK: ld.global.b32
; CHECK: st.global.b32
define ptx_kernel void @scoped_store(ptr addrspace(1) %a, i32 %n) {
entry:
  br label %header
inner:
  %sum = phi i32 [ %x, %header ], [ %sum.next, %inner ]
  %j = phi i32 [ %i, %header ], [ %j.next, %inner ]
  %sum.next = mul i32 %sum, 3
  %j.next = add i32 %j, 1
  %again = trunc i32 %j.next to i1
  br i1 %again, label %inner, label %test
test:
  %more = icmp ult i32 %j.next, %n
  br i1 %more, label %latch, label %exit
latch:
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  %old = load i32, ptr addrspace(1) %q, !noalias !0
  br label %header
header:
  %p = phi ptr addrspace(1) [ %a, %entry ], [ %q, %latch ]
  %i = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %x = phi i32 [ 1, %entry ], [ %old, %latch ]
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  store i32 %n, ptr addrspace(1) %p, !alias.scope !0
  br label %inner
exit:
  store i32 %sum.next, ptr addrspace(1) %a
  ret void
}

; Different objects are apart in every iteration, so this load may still go first.
; APART-LABEL: .entry other_object(
; APART: %latch
; APART-COUNT-2: ld.global.b32
; APART: st.global.b32
define ptx_kernel void @other_object(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, i32 %n) {
entry:
  br label %header
inner:
  %sum = phi i32 [ %x, %header ], [ %sum.next, %inner ]
  %j = phi i32 [ %i, %header ], [ %j.next, %inner ]
  %sum.next = mul i32 %sum, 3
  %j.next = add i32 %j, 1
  %again = trunc i32 %j.next to i1
  br i1 %again, label %inner, label %test
test:
  %more = icmp ult i32 %j.next, %n
  br i1 %more, label %latch, label %exit
latch:
  %q = getelementptr i8, ptr addrspace(1) %p, i64 4
  %old = load i32, ptr addrspace(1) %b
  %new = add i32 %old, %sum.next
  store i32 %new, ptr addrspace(1) %b
  br label %header
header:
  %p = phi ptr addrspace(1) [ %a, %entry ], [ %q, %latch ]
  %i = phi i32 [ 0, %entry ], [ %j.next, %latch ]
  %x = load i32, ptr addrspace(1) %p
  br label %inner
exit:
  store i32 %sum.next, ptr addrspace(1) %a
  ret void
}

!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
