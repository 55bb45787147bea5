; A call that gets the address of its caller's own copy is no tail call, which could not read that.
; RUN: %opt -mcpu=sm_90 -passes=heddle -S %s | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define i32 @caller
; CHECK: %word = call i32 @pick(ptr align 4 %record, i32 %index)
define i32 @caller(ptr byval([8 x i32]) align 4 %record, i32 %index) {
  %word = tail call i32 @pick(ptr byval([8 x i32]) align 4 %record, i32 %index)
  ret i32 %word
}

define internal i32 @pick(ptr byval([8 x i32]) align 4 %record, i32 %index) noinline {
  %p = getelementptr i32, ptr %record, i32 %index
  %word = load i32, ptr %p
  ret i32 %word
}
