; A search loop has a per-thread exit and a uniform exit that reach one block; the phi there holds only constants.
; Right: %div.found and %div.hit.flag are divergent (some threads hit, the rest run out), whichever exit
; is in the header; the loop counters are uniform.

; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: Divergence for function 'hit_in_header':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %uni.i: grid
; CHECK: %div.hit: divergent
; CHECK: %uni.i.next: grid
; CHECK: %uni.more: grid
; CHECK: %div.found: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %probe: divergent, converges at %done
; CHECK: branch in %step: grid, converges at %done
; CHECK-LABEL: Divergence for function 'hit_in_latch':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %uni.i: grid
; CHECK: %uni.more: grid
; CHECK: %uni.i.next: grid
; CHECK: %div.hit: divergent
; CHECK: %div.hit.flag: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %bound: grid, converges at %done
; CHECK: branch in %probe: divergent, converges at %done
; CHECK-LABEL: Divergence for function 'exits_through_own_blocks':
; CHECK: %uni.n: grid
; CHECK: %div.tid: divergent
; CHECK: %uni.i: grid
; CHECK: %uni.more: grid
; CHECK: %uni.i.next: grid
; CHECK: %div.hit: divergent
; CHECK: %div.found: divergent
; CHECK: %div.slot: divergent
; CHECK: branch in %bound: grid, converges at %done
; CHECK: branch in %probe: divergent, converges at %done

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @hit_in_header(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %probe
probe:
  %uni.i = phi i32 [ 0, %entry ], [ %uni.i.next, %step ]
  %div.hit = icmp eq i32 %uni.i, %div.tid
  br i1 %div.hit, label %done, label %step
step:
  %uni.i.next = add i32 %uni.i, 1
  %uni.more = icmp ult i32 %uni.i.next, %uni.n
  br i1 %uni.more, label %probe, label %done
done:
  %div.found = phi i32 [ 1, %probe ], [ 0, %step ]
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.found, ptr addrspace(1) %div.slot
  ret void
}

define ptx_kernel void @hit_in_latch(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %bound
bound:
  %uni.i = phi i32 [ 0, %entry ], [ %uni.i.next, %probe ]
  %uni.more = icmp ult i32 %uni.i, %uni.n
  br i1 %uni.more, label %probe, label %done
probe:
  %uni.i.next = add i32 %uni.i, 1
  %div.hit = icmp eq i32 %uni.i, %div.tid
  br i1 %div.hit, label %done, label %bound
done:
  %div.hit.flag = phi i32 [ 1, %probe ], [ 0, %bound ]
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.hit.flag, ptr addrspace(1) %div.slot
  ret void
}

define ptx_kernel void @exits_through_own_blocks(ptr addrspace(1) %out, i32 %uni.n) {
entry:
  %div.tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %bound
bound:
  %uni.i = phi i32 [ 0, %entry ], [ %uni.i.next, %probe ]
  %uni.more = icmp ult i32 %uni.i, %uni.n
  br i1 %uni.more, label %probe, label %missed
probe:
  %uni.i.next = add i32 %uni.i, 1
  %div.hit = icmp eq i32 %uni.i, %div.tid
  br i1 %div.hit, label %matched, label %bound
matched:
  br label %done
missed:
  br label %done
done:
  %div.found = phi i32 [ 1, %matched ], [ 0, %missed ]
  %div.slot = getelementptr i32, ptr addrspace(1) %out, i32 %div.tid
  store i32 %div.found, ptr addrspace(1) %div.slot
  ret void
}
