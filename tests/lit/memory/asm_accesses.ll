; Triton's plain accesses are scheduled as loads and stores, with their predicates, defaults and hints.
; Those with an order stay barriers.
; RUN: %executes %s
; RUN: %equivalent %s
; RUN: heddle compile %s --set scheduler=list-ilp --set keep-if-worse=on -o - | FileCheck %s --check-prefixes=CHECK,ON
; RUN: heddle compile %s --set scheduler=list-ilp --set keep-if-worse=on --set asm-accesses=off -o - \
; RUN:   | FileCheck %s --check-prefixes=CHECK,OFF

target triple = "nvptx64-nvidia-cuda"

@tile = addrspace(3) global i32 undef

; CHECK-LABEL: .entry plain
; OFF: st.shared
; CHECK: mov.u32 [[VALUE:%r[0-9]+]], 7;
; CHECK-SAME: @%p{{[0-9]+}} ld.global.L1::evict_last.b32 { [[VALUE]] }
; ON: st.shared
define ptx_kernel void @plain(ptr addrspace(1) %a, i32 %n) {
  %is = icmp sgt i32 %n, 0
  call void asm sideeffect "@$2 st.shared.b32 [ $0 + 0 ], $1;", "l,r,b"(ptr addrspace(3) @tile, i32 %n, i1 %is)
  %x = call i32 asm sideeffect "mov.u32 $0, 7; @$2 ld.global.L1::evict_last.b32 { $0 }, [ $1 + 0 ];", "=r,l,b"(ptr addrspace(1) %a, i1 %is)
  %y = load i32, ptr addrspace(3) @tile
  %sum = add i32 %x, %y
  call void asm sideeffect "@$2 st.global.b32 [ $0 + 0 ], { $1 };", "l,r,b"(ptr addrspace(1) %a, i32 %sum, i1 %is)
  ret void
}

; The load may read what the store wrote.
; CHECK-LABEL: .entry same_space
; CHECK: st.global
; CHECK: ld.global
define ptx_kernel void @same_space(ptr addrspace(1) %a, i32 %n) {
  call void asm sideeffect "st.global.b32 [ $0 + 0 ], { $1 };", "l,r"(ptr addrspace(1) %a, i32 %n)
  %x = call i32 asm sideeffect "ld.global.b32 { $0 }, [ $1 + 0 ];", "=r,l"(ptr addrspace(1) %a)
  %next = getelementptr i32, ptr addrspace(1) %a, i32 1
  store i32 %x, ptr addrspace(1) %next
  ret void
}

; CHECK-LABEL: .entry ordered
; CHECK: st.shared
; CHECK: ld.volatile.global
; CHECK: st.shared
; CHECK: ld.relaxed.gpu.global
; CHECK: st.shared
; CHECK: ld.acquire.gpu.global
; CHECK: st.shared
; CHECK: ld.global.cv
; CHECK: st.release.gpu.global
; CHECK: ld.shared
define ptx_kernel void @ordered(ptr addrspace(1) %a, i32 %n) {
  store i32 %n, ptr addrspace(3) @tile
  %w = call i32 asm sideeffect "ld.volatile.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %a)
  call void asm sideeffect "st.shared.b32 [$0], $1;", "l,r"(ptr addrspace(3) @tile, i32 %n)
  %x = call i32 asm sideeffect "ld.relaxed.gpu.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %a)
  call void asm sideeffect "st.shared.b32 [$0], $1;", "l,r"(ptr addrspace(3) @tile, i32 %n)
  %y = call i32 asm sideeffect "ld.acquire.gpu.global.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %a)
  call void asm sideeffect "st.shared.b32 [$0], $1;", "l,r"(ptr addrspace(3) @tile, i32 %n)
  %z = call i32 asm sideeffect "ld.global.cv.b32 $0, [$1];", "=r,l"(ptr addrspace(1) %a)
  call void asm sideeffect "st.release.gpu.global.b32 [$0], $1;", "l,r"(ptr addrspace(1) %a, i32 %n)
  %own = call i32 asm sideeffect "ld.shared.b32 $0, [$1];", "=r,l"(ptr addrspace(3) @tile)
  %wx = add i32 %w, %x
  %yz = add i32 %y, %z
  %all = add i32 %wx, %yz
  %sum = add i32 %all, %own
  store i32 %sum, ptr addrspace(1) %a
  ret void
}
