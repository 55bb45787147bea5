target triple = "nvptx64-nvidia-cuda"

; out[i] = seed ^ the sum of `width` elements, which lie `stride` apart.
define ptx_kernel void @window(ptr %in, ptr %out, i32 %width, i32 %stride, i32 %seed) {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum = phi i32 [ 0, %entry ], [ %more, %loop ]
  %offset = mul nsw i32 %k, %stride
  %index = add nsw i32 %offset, %i
  %from = getelementptr i32, ptr %in, i32 %index
  %x = load i32, ptr %from
  %more = add i32 %sum, %x
  %next = add nsw i32 %k, 1
  %again = icmp slt i32 %next, %width
  br i1 %again, label %loop, label %exit
exit:
  %mixed = xor i32 %more, %seed
  %to = getelementptr i32, ptr %out, i32 %i
  store i32 %mixed, ptr %to
  ret void
}

; out[i] = in[i] / shape.size + in[i] % shape.size, and a quotient by extra[i] unless that is null.
define ptx_kernel void @divide(ptr %in, ptr %out, ptr readonly byval({ i8, i32, ptr }) align 8 %shape) {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %size.at = getelementptr i8, ptr %shape, i64 4
  %size = load i32, ptr %size.at
  %extra.at = getelementptr i8, ptr %shape, i64 8
  %extra = load ptr, ptr %extra.at
  %from = getelementptr i32, ptr %in, i32 %i
  %x = load i32, ptr %from
  %quotient = sdiv i32 %x, %size
  %remainder = srem i32 %x, %size
  %sum = add i32 %quotient, %remainder
  %absent = icmp eq ptr %extra, null
  br i1 %absent, label %exit, label %more
more:
  %y = load i32, ptr %extra
  %odd = or i32 %y, 1
  %less = udiv i32 %sum, %odd
  br label %exit
exit:
  %result = phi i32 [ %sum, %entry ], [ %less, %more ]
  %to = getelementptr i32, ptr %out, i32 %i
  store i32 %result, ptr %to
  ret void
}

; Each thread copies its row, word by word.
define ptx_kernel void @rows(ptr %in, ptr %out, i32 %width) {
entry:
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %row = mul nsw i32 %i, %width
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %index = add nsw i32 %row, %k
  %from = getelementptr i32, ptr %in, i32 %index
  %x = load i32, ptr %from
  %to = getelementptr i32, ptr %out, i32 %index
  store i32 %x, ptr %to
  %next = add nsw i32 %k, 1
  %again = icmp slt i32 %next, %width
  br i1 %again, label %loop, label %exit
exit:
  ret void
}
