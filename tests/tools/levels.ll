; What levels.py adds to a module.

@probe.table = addrspace(1) global [65536 x i64] zeroinitializer
@probe.launch = addrspace(1) global i64 0
; For each thread, the context that it hands to a function that it calls.
@probe.contexts = addrspace(1) global [262144 x i64] zeroinitializer
@probe.noise = addrspace(1) global [4096 x i32] zeroinitializer, align 8

define ptx_kernel void @probe.next_launch() {
  %thread = call i64 @probe.thread()
  %old = atomicrmw add ptr addrspace(1) @probe.launch, i64 1 monotonic
  %word = getelementptr i64, ptr addrspace(1) @probe.noise, i64 %thread
  %bits = call i64 @probe.mix(i64 %thread, i64 1)
  store i64 %bits, ptr addrspace(1) %word
  ret void
}

define internal i64 @probe.mix(i64 %a, i64 %b) alwaysinline {
  %shifted = lshr i64 %a, 29
  %folded = xor i64 %a, %shifted
  %spread = mul i64 %folded, 6364136223846793005
  %sum = add i64 %spread, %b
  %odd = add i64 %sum, 1442695040888963407
  %mixed = mul i64 %odd, -7046029254386353131
  ret i64 %mixed
}

define internal i64 @probe.linear(i32 %x, i32 %y, i32 %z, i32 %width, i32 %height) alwaysinline {
  %planes = mul i32 %z, %height
  %row = add i32 %planes, %y
  %rows = mul i32 %row, %width
  %index = add i32 %rows, %x
  %wide = zext i32 %index to i64
  ret i64 %wide
}

define internal i64 @probe.thread() alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.tid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.tid.z()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %height = call i32 @llvm.nvvm.read.ptx.sreg.ntid.y()
  %index = call i64 @probe.linear(i32 %x, i32 %y, i32 %z, i32 %width, i32 %height)
  ret i64 %index
}

define internal i64 @probe.block() alwaysinline {
  %x = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %y = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.y()
  %z = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.z()
  %width = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.x()
  %height = call i32 @llvm.nvvm.read.ptx.sreg.nctaid.y()
  %index = call i64 @probe.linear(i32 %x, i32 %y, i32 %z, i32 %width, i32 %height)
  ret i64 %index
}

define internal ptr @probe.garbage() alwaysinline {
  %thread = call i64 @probe.thread()
  %word = getelementptr i32, ptr addrspace(1) @probe.noise, i64 %thread
  %generic = addrspacecast ptr addrspace(1) %word to ptr
  ret ptr %generic
}

define internal ptr addrspace(1) @probe.context() alwaysinline {
  %thread = call i64 @probe.thread()
  %block = call i64 @probe.block()
  %row = and i64 %block, 255
  %place = getelementptr [1024 x i64], ptr addrspace(1) @probe.contexts, i64 %row, i64 %thread
  ret ptr addrspace(1) %place
}

define internal void @probe.leave(i64 %context, i64 %site) alwaysinline {
  %place = call ptr addrspace(1) @probe.context()
  %inner = call i64 @probe.mix(i64 %context, i64 %site)
  store i64 %inner, ptr addrspace(1) %place
  ret void
}

define internal i64 @probe.enter(i1 %is_kernel) alwaysinline {
  %handed = call ptr addrspace(1) @probe.context()
  %place = select i1 %is_kernel, ptr addrspace(1) @probe.launch, ptr addrspace(1) %handed
  %context = load i64, ptr addrspace(1) %place
  ret i64 %context
}

; The groups are the grid, a block, a warp, and the lanes of a warp that are in one row of the block.
define internal void @probe(i64 %claim, i64 %context, i64 %group, i64 %bits, i64 %unused_bits, i64 %stride) alwaysinline {
  %thread = call i64 @probe.thread()
  %block = call i64 @probe.block()
  %x = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %column = zext i32 %x to i64
  %row = sub i64 %thread, %column
  %warp = lshr i64 %thread, 5
  %of_warp = call i64 @probe.mix(i64 %block, i64 %warp)
  %of_row = call i64 @probe.mix(i64 %of_warp, i64 %row)
  %is_grid = icmp eq i64 %group, 0
  %is_block = icmp eq i64 %group, 1
  %is_warp = icmp eq i64 %group, 2
  %of_lanes = select i1 %is_warp, i64 %of_warp, i64 %of_row
  %of_threads = select i1 %is_block, i64 %block, i64 %of_lanes
  %who = select i1 %is_grid, i64 0, i64 %of_threads
  %what = call i64 @probe.mix(i64 %context, i64 %claim)
  %key = call i64 @probe.mix(i64 %what, i64 %who)

  %distance = mul i64 %thread, %stride
  %of_first = sub i64 %bits, %distance
  %within_width = shl i64 %of_first, %unused_bits
  %digest = call i64 @probe.mix(i64 %within_width, i64 0)
  %short_digest = lshr i64 %digest, 44
  %tag = shl i64 %key, 20
  %word = or i64 %tag, %short_digest

  %index = lshr i64 %key, 48
  %slot = getelementptr i64, ptr addrspace(1) @probe.table, i64 %index
  %old = atomicrmw xchg ptr addrspace(1) %slot, i64 %word monotonic
  %difference = xor i64 %old, %word
  %is_compared = icmp ult i64 %difference, 1048576
  %differs = icmp ne i64 %difference, 0
  %is_wrong = and i1 %is_compared, %differs
  %compared = zext i1 %is_compared to i64
  %wrong = select i1 %is_wrong, i64 4294967296, i64 0
  %both = or i64 %compared, %wrong
  %counts = getelementptr i64, ptr addrspace(1) @probe.counts, i64 %claim
  %before = atomicrmw add ptr addrspace(1) %counts, i64 %both monotonic
  ret void
}
