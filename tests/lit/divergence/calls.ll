; Levels cross calls to internal functions, libdevice and asm that can be read.
; RUN: %opt -passes='print<heddle-divergence>' -disable-output %s 2>&1 | FileCheck %s

; CHECK-LABEL: 'scale'
; CHECK: %factor: block
; CHECK: %each: divergent
; CHECK-LABEL: 'escapes'
; CHECK: %anything: divergent
; CHECK-LABEL: 'k'
; CHECK: %same: block
; CHECK: %own: divergent
; CHECK: %picked: divergent
; CHECK: %sine: grid
; CHECK: %shifted: block
; CHECK: %lane: divergent, lane stride 1
; CHECK: %loaded: warp
; CHECK: %unset: divergent
; CHECK: %polled: divergent

target triple = "nvptx64-nvidia-cuda"

@table = global ptr @escapes
declare float @__nv_sinf(float)

define internal i32 @scale(i32 %factor, i32 %each) {
  %product = mul i32 %factor, %each
  ret i32 %product
}

define internal i32 @escapes(i32 %anything) {
  ret i32 %anything
}

define internal i32 @by_lane() {
  %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %odd = trunc i32 %lane to i1
  br i1 %odd, label %one, label %two
one:
  ret i32 1
two:
  ret i32 2
}

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n, float %x, i1 %on) {
  %block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %same = call i32 @scale(i32 %block, i32 %n)
  %own = call i32 @scale(i32 %n, i32 %tid)
  %picked = call i32 @by_lane()
  %sine = call float @__nv_sinf(float %x)
  %shifted = call i32 asm "shr.b32 $0, $1, $2;", "=r,r,r"(i32 %block, i32 %n)
  %lane = call i32 asm "mov.u32 $0, %laneid;", "=r"()
  %loaded = call i32 asm sideeffect "mov.u32 $0, 0x0;\0A\09@$2 ld.global.b32 { $0 }, [ $1 + 0 ];", "=r,l,b"(ptr addrspace(1) %p, i1 %on)
  %unset = call i32 asm sideeffect "@$2 ld.global.b32 { $0 }, [ $1 + 0 ];", "=r,l,b"(ptr addrspace(1) %p, i1 %on)
  %polled = call i32 asm sideeffect "ld.volatile.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %p)
  %kept = call i32 @escapes(i32 %n)
  ret void
}
