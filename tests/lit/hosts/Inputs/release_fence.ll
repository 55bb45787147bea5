; The exchange needs a fence and a scope from the required passes.
target datalayout = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(1) %data) #0 {
  store i32 1, ptr addrspace(1) %data
  %old = atomicrmw xchg ptr addrspace(1) %flag, i32 1 syncscope("block") release
  ret void
}

attributes #0 = { nounwind }
