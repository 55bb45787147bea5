; A dead branch and a dead counted loop go by default, and each option keeps its own.
; RUN: %opt -passes=heddle-adce -S %s | FileCheck %s --implicit-check-not='br i1'
; RUN: %opt -passes=heddle-adce -heddle-adce-remove-loops=off -S %s | FileCheck %s --check-prefixes=CHECK,LOOP --implicit-check-not='br i1'
; RUN: %opt -passes=heddle-adce -heddle-adce-remove-control-flow=false -S %s | FileCheck %s --check-prefixes=CHECK,BRANCH,LOOP

; BRANCH: br i1 %odd
; LOOP: br i1 %more
; CHECK: store i32 %n

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %n) {
entry:
  %odd = trunc i32 %n to i1
  br i1 %odd, label %idle, label %join
idle:
  br label %join
join:
  br label %count
count:
  %i = phi i32 [ 0, %join ], [ %i.next, %count ]
  %i.next = add i32 %i, 1
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %count, label %done
done:
  store i32 %n, ptr addrspace(1) %out
  ret void
}
