; Strides need no block shape. Warp boundaries do, from reqntid or from the command line.
; RUN: heddle analyze %s | FileCheck %s --match-full-lines --check-prefixes=ALL,UNKNOWN
; RUN: heddle analyze %s --block-dim 128 | FileCheck %s --match-full-lines --check-prefixes=ALL,ROW
; RUN: %opt -passes='print<heddle-divergence>' -heddle-block-dim=16,8 -disable-output %s 2>&1 | FileCheck %s --match-full-lines --check-prefix=TILE
; RUN: sed 's/%n) {/%n) "nvvm.reqntid"="128" {/' %s | heddle analyze - --block-dim 16,8 | FileCheck %s --match-full-lines --check-prefixes=ALL,ROW

; ALL:     %x: divergent, lane stride 1
; UNKNOWN: %y: divergent
; ROW:     %y: grid
; UNKNOWN: %warp: divergent
; ROW:     %warp: warp
; UNKNOWN: %first.two: divergent
; ROW:     %first.two: warp
; ALL:     %first.half: divergent
; ALL:     %i: divergent, lane stride 1
; ALL:     %at: divergent, lane stride 8
; ALL:     %may.wrap: divergent, lane stride 1
; ALL:     %wide: divergent
; ALL:     %j: divergent, lane stride 1
; ALL:     %last: divergent

; TILE: %x: divergent
; TILE: %warp: grid
; TILE: %linear: divergent, lane stride 1

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %p, i32 %n) {
entry:
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %warp = udiv i32 %x, 32
  %first.two = icmp ult i32 %x, 64
  %first.half = icmp ult i32 %x, 16
  %row = shl i32 %y, 4
  %linear = add i32 %row, %x
  %i = add nsw i32 %x, %n
  %at = getelementptr double, ptr %p, i32 %i
  %may.wrap = add i32 %x, %n
  %wide = sext i32 %may.wrap to i64
  br label %loop
loop:
  %j = phi i32 [ %x, %entry ], [ %next, %loop ]
  %next = add i32 %j, 256
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  %last = phi i32 [ %j, %loop ]
  ret void
}
