; Each mode of NVVM IR's shuffle and vote does its work. Constants may be LLVM 23's.
; RUN: %compile %s -o %t.ptx && grep 0f3DCCCCCD %t.ptx
; RUN: echo '{"format": 1, "arrays": {"out": {"type": "i32", "length": 64, "fill": "zeros"}}, "launches": \
; RUN:   [{"kernel": "k", "grid": [1], "block": [32], "arguments": [{"array": "out"}]}]}' > %t.json
; RUN: heddle run %t.ptx --launch %t.json --out %t.out
; RUN: %python -c 'import numpy; print(*numpy.load("%t.out/out.npy")[:16])' | FileCheck %s

; Lane 6 shuffles its number by 5: idx, up, down, bfly. Then it votes all, any, uni and ballot on whether that number
; is under 4, under 32, and over 32.
; CHECK: {{^}}5 1 11 3 0 1 0 15 1 1 1 -1 0 0 1 0{{$}}

declare {i32, i1} @llvm.nvvm.shfl.sync.i32(i32, i32, i32, i32, i32)
declare {i32, i1} @llvm.nvvm.vote.sync(i32, i32, i1)

define void @keep(ptr %out, i32 %place, i32 %value) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %is_watched = icmp eq i32 %lane, 6
  br i1 %is_watched, label %write, label %done
write:
  %at = getelementptr i32, ptr %out, i32 %place
  store i32 %value, ptr %at
  br label %done
done:
  ret void
}

define void @votes(ptr %out, i1 %flag) {
  %all = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 0, i1 %flag)
  %all.bit = extractvalue {i32, i1} %all, 1
  %all.value = zext i1 %all.bit to i32
  call void @keep(ptr %out, i32 0, i32 %all.value)
  %any = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 1, i1 %flag)
  %any.bit = extractvalue {i32, i1} %any, 1
  %any.value = zext i1 %any.bit to i32
  call void @keep(ptr %out, i32 1, i32 %any.value)
  %uni = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 2, i1 %flag)
  %uni.bit = extractvalue {i32, i1} %uni, 1
  %uni.value = zext i1 %uni.bit to i32
  call void @keep(ptr %out, i32 2, i32 %uni.value)
  %ballot = call {i32, i1} @llvm.nvvm.vote.sync(i32 -1, i32 3, i1 %flag)
  %ballot.value = extractvalue {i32, i1} %ballot, 0
  call void @keep(ptr %out, i32 3, i32 %ballot.value)
  ret void
}

define ptx_kernel void @k(ptr %out) {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %idx = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 0, i32 %lane, i32 5, i32 31)
  %idx.value = extractvalue {i32, i1} %idx, 0
  call void @keep(ptr %out, i32 0, i32 %idx.value)
  %up = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 1, i32 %lane, i32 5, i32 0)
  %up.value = extractvalue {i32, i1} %up, 0
  call void @keep(ptr %out, i32 1, i32 %up.value)
  %down = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 2, i32 %lane, i32 5, i32 31)
  %down.value = extractvalue {i32, i1} %down, 0
  call void @keep(ptr %out, i32 2, i32 %down.value)
  %bfly = call {i32, i1} @llvm.nvvm.shfl.sync.i32(i32 -1, i32 3, i32 %lane, i32 5, i32 31)
  %bfly.value = extractvalue {i32, i1} %bfly, 0
  call void @keep(ptr %out, i32 3, i32 %bfly.value)
  %some = icmp ult i32 %lane, 4
  %some.out = getelementptr i32, ptr %out, i32 4
  call void @votes(ptr %some.out, i1 %some)
  %every = icmp ult i32 %lane, 32
  %every.out = getelementptr i32, ptr %out, i32 8
  call void @votes(ptr %every.out, i1 %every)
  %none = icmp ugt i32 %lane, 32
  %none.out = getelementptr i32, ptr %out, i32 12
  call void @votes(ptr %none.out, i1 %none)
  %last = getelementptr float, ptr %out, i32 63
  %old = load volatile float, ptr %last
  %tenth = fmul float %old, 1.000000e-01
  store float %tenth, ptr %last
  ret void
}
