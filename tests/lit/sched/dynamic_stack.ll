; A dynamic slot is used only between its alloca and the restore that frees it.
; RUN: %equivalent --filecheck %s
; RUN: %executes %s

; CHECK: stacksave
; CHECK: alloca
; CHECK: {{st(.local)?.b32}}
; CHECK: {{ld(.local)?.b32}}
; CHECK: stackrestore

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n, i32 %i, i32 %j) {
  %mark = call ptr @llvm.stacksave.p0()
  %slot = alloca i32, i32 %n
  %to = getelementptr i32, ptr %slot, i32 %i
  %from = getelementptr i32, ptr %slot, i32 %j
  store i32 %n, ptr %to
  %x = load i32, ptr %from
  call void @llvm.stackrestore.p0(ptr %mark)
  store i32 %x, ptr addrspace(1) %out
  ret void
}
