; Two independent calls and an indirect call share a block with loads and arithmetic.
; Right: each call's braces, .param declarations, st.param, call and ld.param of the result stay together in
; that order; no two sequences interleave; the prototype stays before the indirect call.

; RUN: %equivalent --filecheck %s

; CHECK-LABEL: .entry call_sequences
; CHECK: { // callseq 0,
; CHECK-NOT: {{global|callseq}}
; CHECK: call.uni (retval0), blend
; CHECK-NEXT: ld.param.b64 {{.*}} [retval0]
; CHECK-NEXT: } // callseq 0
; CHECK: { // callseq 1,
; CHECK-NOT: {{global|callseq}}
; CHECK: call.uni (retval0), blend
; CHECK-NEXT: ld.param.b64 {{.*}} [retval0]
; CHECK-NEXT: } // callseq 1
; CHECK: { // callseq 2,
; CHECK-NOT: {{global|callseq}}
; CHECK: .callprototype
; CHECK-NEXT: call (retval0)
; CHECK-NEXT: ld.param.b64 {{.*}} [retval0]
; CHECK-NEXT: } // callseq 2

target triple = "nvptx64-nvidia-cuda"

define double @blend(double %a, i32 %k) noinline nounwind willreturn memory(none) {
  %f = sitofp i32 %k to double
  %r = fmul double %a, %f
  ret double %r
}

define ptx_kernel void @call_sequences(ptr addrspace(1) %data, ptr %callback, i32 %k) {
  %x = load double, ptr addrspace(1) %data
  %first = call double @blend(double %x, i32 %k)
  %y.at = getelementptr double, ptr addrspace(1) %data, i32 5
  %y = load double, ptr addrspace(1) %y.at
  %k.next = add i32 %k, 1
  %second = call double @blend(double %y, i32 %k.next)
  %ratio = fdiv double %first, %second
  %third = call double %callback(double %ratio)
  store double %third, ptr addrspace(1) %data
  ret void
}
