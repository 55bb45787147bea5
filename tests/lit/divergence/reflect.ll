; The back end replaces __nvvm_reflect by a constant, so libdevice's branches on it part no threads.
; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s
; CHECK: %flushes: grid

@name = constant [11 x i8] c"__CUDA_FTZ\00"
declare i32 @__nvvm_reflect(ptr)

define i32 @f() {
  %flushes = call i32 @__nvvm_reflect(ptr @name)
  ret i32 %flushes
}
