; LLVM's early tail duplication copies %outer into %latch, since %outer does not fall through. The copied
; load's memory operand still names %p, though it belongs to the next iteration, so alias analysis calls it
; disjoint from the store to %q = %p + 4. It reads that very store, and must stay behind it.
; The order of the blocks matters. A CUDA loop that is entered by a goto gives the same shape.
; RUN: %equivalent --filecheck %s

; CHECK: %latch
; CHECK: st.global.b16
; CHECK: ld.global.b32

target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %a, i32 %n, i32 %m) {
entry:
  br label %outer
inner:
  %v = phi i32 [ %x, %outer ], [ %v2, %inner ]
  %v1 = mul i32 %v, %v
  %v2 = add i32 %v1, %m
  %c = icmp ult i32 %v2, %n
  br i1 %c, label %inner, label %test
test:
  %d = icmp eq i32 %v2, -1
  br i1 %d, label %exit, label %latch
latch:
  %q = getelementptr inbounds i8, ptr addrspace(1) %p, i64 4
  %r = getelementptr inbounds i8, ptr addrspace(1) %p, i64 64
  %o = load i32, ptr addrspace(1) %r
  %s = add i32 %o, %v2
  %t = trunc i32 %s to i16
  store i16 %t, ptr addrspace(1) %q
  br label %outer
outer:
  %p = phi ptr addrspace(1) [ %a, %entry ], [ %q, %latch ]
  %x = load i32, ptr addrspace(1) %p
  br label %inner
exit:
  ret void
}
