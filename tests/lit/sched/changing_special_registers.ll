; Clocks, %warpid and %smid change, so their reads keep their order and bracket the load.
; RUN: %equivalent --filecheck %s

; CHECK: %smid
; CHECK: %clock;
; CHECK: ld.global
; CHECK: %clock;
; CHECK: %warpid

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  %sm = call i32 asm sideeffect "mov.u32 $0, %smid;", "=r"()
  %start = call i32 @llvm.nvvm.read.ptx.sreg.clock()
  %x = load i32, ptr addrspace(1) %p
  %end = call i32 @llvm.nvvm.read.ptx.sreg.clock()
  %warp = call i32 @llvm.nvvm.read.ptx.sreg.warpid()
  %took = sub i32 %end, %start
  %a = xor i32 %took, %x
  %b = mul i32 %a, %warp
  %c = add i32 %b, %sm
  %d = sub i32 %c, %n
  store i32 %d, ptr addrspace(1) %p
  ret void
}
