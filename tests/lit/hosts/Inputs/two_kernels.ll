; Each kernel has a dead loop for the IR stage, and loads for the machine stage to batch.
; The fence keeps those off the read-only path, where ptxas would batch them itself.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @first(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n) mustprogress {
entry:
  br label %idle
idle:
  %dead = phi i32 [ %n, %entry ], [ %dead.next, %idle ]
  %dead.next = mul i32 %dead, 3
  %more = icmp ugt i32 %dead.next, 9
  br i1 %more, label %idle, label %copy
copy:
  %a = load i32, ptr addrspace(1) %in
  store i32 %a, ptr addrspace(1) %out
  %in.far = getelementptr i32, ptr addrspace(1) %in, i32 64
  %out.far = getelementptr i32, ptr addrspace(1) %out, i32 64
  %b = load i32, ptr addrspace(1) %in.far
  store i32 %b, ptr addrspace(1) %out.far
  fence seq_cst
  ret void
}

define ptx_kernel void @second(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out, i32 %n) mustprogress {
entry:
  br label %idle
idle:
  %dead = phi i32 [ %n, %entry ], [ %dead.next, %idle ]
  %dead.next = mul i32 %dead, 3
  %more = icmp ugt i32 %dead.next, 9
  br i1 %more, label %idle, label %copy
copy:
  %a = load i32, ptr addrspace(1) %in
  store i32 %a, ptr addrspace(1) %out
  %in.far = getelementptr i32, ptr addrspace(1) %in, i32 64
  %out.far = getelementptr i32, ptr addrspace(1) %out, i32 64
  %b = load i32, ptr addrspace(1) %in.far
  store i32 %b, ptr addrspace(1) %out.far
  fence seq_cst
  ret void
}
