; Two kernels that sum a column each, through a function of their own and one that they share.
target triple = "nvptx64-nvidia-cuda"

define internal float @square(float %x) noinline {
  %square = fmul float %x, %x
  ret float %square
}

define internal float @column(ptr %x, i32 %first, i32 %n) noinline {
entry:
  br label %loop
loop:
  %i = phi i32 [%first, %entry], [%next, %loop]
  %sum = phi float [0.0, %entry], [%more, %loop]
  %from = getelementptr inbounds float, ptr %x, i32 %i
  %value = load float, ptr %from
  %more = fadd float %sum, %value
  %next = add nsw i32 %i, 64
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret float %more
}

define ptx_kernel void @sums(ptr %x, ptr %total, i32 %n) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %sum = call float @column(ptr %x, i32 %thread, i32 %n)
  %square = call float @square(float %sum)
  %old = atomicrmw fadd ptr %total, float %square syncscope("device") monotonic
  ret void
}

define ptx_kernel void @squares(ptr %x) {
  %value = load float, ptr %x
  %square = call float @square(float %value)
  store float %square, ptr %x
  ret void
}
