; ptxas would compute an approximation of a constant itself, and more exactly than the GPU does in stock's build.

; RUN: %compile %s --set assume=arg1=7 -o %t.ptx && ptxas -arch=sm_90 %t.ptx -o %t.cubin
; RUN: nvdisasm -c %t.cubin > %t.sass
; RUN: grep MUFU.RSQ %t.sass | count 2
; RUN: grep MUFU.LG2 %t.sass | count 2
; RUN: grep MUFU.RCP %t.sass | count 2

define ptx_kernel void @k(ptr %p, i32 %n) {
  %size = sitofp i32 %n to float
  %root = call float @llvm.nvvm.rsqrt.approx.ftz.f(float %size)
  %twice = fadd float %size, %size
  %logarithm = call float asm "lg2.approx.ftz.f32 $0, $1;", "=f,f"(float %twice)
  %x = load float, ptr %p
  %share = fdiv afn float %x, %size
  %sum = fadd float %root, %logarithm
  %all = fadd float %sum, %share
  store float %all, ptr %p
  ret void
}
