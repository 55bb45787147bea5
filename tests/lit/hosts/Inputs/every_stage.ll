; A dead loop and a dead slot for the optional IR passes, and an exchange for the required ones.
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %flag, i32 %n) mustprogress {
entry:
  %slot = alloca [8 x i32]
  %at = getelementptr i32, ptr %slot, i32 %n
  store i32 %n, ptr %at
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %next = add i32 %i, 3
  %again = icmp ne i32 %next, %n
  br i1 %again, label %loop, label %done
done:
  %old = atomicrmw xchg ptr addrspace(1) %flag, i32 1 syncscope("block") release
  ret void
}
