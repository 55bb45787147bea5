; 8 blocks of 256 threads exceed sm_86's 1,536, so ptxas ignores .minnctapersm. With --arch sm_86 Heddle
; must decide as it does without "nvvm.minctasm", and not aim at a cap of 32 registers.
target triple = "nvptx64-nvidia-cuda"
@tile = internal addrspace(3) global [256 x i32] undef, align 4

define ptx_kernel void @k(ptr addrspace(1) %p, i32 %trips) "nvvm.maxntid"="256" "nvvm.minctasm"="8" {
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %cell = getelementptr i32, ptr addrspace(3) @tile, i32 %tid
  %seed = load volatile i32, ptr addrspace(3) %cell
  %v0 = xor i32 %seed, 101
  store volatile i32 %v0, ptr addrspace(3) %cell
  %v1 = xor i32 %seed, 108
  store volatile i32 %v1, ptr addrspace(3) %cell
  %v2 = xor i32 %seed, 115
  store volatile i32 %v2, ptr addrspace(3) %cell
  %v3 = xor i32 %seed, 122
  store volatile i32 %v3, ptr addrspace(3) %cell
  %v4 = xor i32 %seed, 129
  store volatile i32 %v4, ptr addrspace(3) %cell
  %v5 = xor i32 %seed, 136
  store volatile i32 %v5, ptr addrspace(3) %cell
  %v6 = xor i32 %seed, 143
  store volatile i32 %v6, ptr addrspace(3) %cell
  %v7 = xor i32 %seed, 150
  store volatile i32 %v7, ptr addrspace(3) %cell
  %v8 = xor i32 %seed, 157
  store volatile i32 %v8, ptr addrspace(3) %cell
  %v9 = xor i32 %seed, 164
  store volatile i32 %v9, ptr addrspace(3) %cell
  %v10 = xor i32 %seed, 171
  store volatile i32 %v10, ptr addrspace(3) %cell
  %v11 = xor i32 %seed, 178
  store volatile i32 %v11, ptr addrspace(3) %cell
  %v12 = xor i32 %seed, 185
  store volatile i32 %v12, ptr addrspace(3) %cell
  %v13 = xor i32 %seed, 192
  store volatile i32 %v13, ptr addrspace(3) %cell
  %v14 = xor i32 %seed, 199
  store volatile i32 %v14, ptr addrspace(3) %cell
  %v15 = xor i32 %seed, 206
  store volatile i32 %v15, ptr addrspace(3) %cell
  %v16 = xor i32 %seed, 213
  store volatile i32 %v16, ptr addrspace(3) %cell
  %v17 = xor i32 %seed, 220
  store volatile i32 %v17, ptr addrspace(3) %cell
  %v18 = xor i32 %seed, 227
  store volatile i32 %v18, ptr addrspace(3) %cell
  %v19 = xor i32 %seed, 234
  store volatile i32 %v19, ptr addrspace(3) %cell
  %v20 = xor i32 %seed, 241
  store volatile i32 %v20, ptr addrspace(3) %cell
  %v21 = xor i32 %seed, 248
  store volatile i32 %v21, ptr addrspace(3) %cell
  %v22 = xor i32 %seed, 255
  store volatile i32 %v22, ptr addrspace(3) %cell
  %v23 = xor i32 %seed, 262
  store volatile i32 %v23, ptr addrspace(3) %cell
  %v24 = xor i32 %seed, 269
  store volatile i32 %v24, ptr addrspace(3) %cell
  %v25 = xor i32 %seed, 276
  store volatile i32 %v25, ptr addrspace(3) %cell
  %v26 = xor i32 %seed, 283
  store volatile i32 %v26, ptr addrspace(3) %cell
  %v27 = xor i32 %seed, 290
  store volatile i32 %v27, ptr addrspace(3) %cell
  %v28 = xor i32 %seed, 297
  store volatile i32 %v28, ptr addrspace(3) %cell
  %v29 = xor i32 %seed, 304
  store volatile i32 %v29, ptr addrspace(3) %cell
  %v30 = xor i32 %seed, 311
  store volatile i32 %v30, ptr addrspace(3) %cell
  %v31 = xor i32 %seed, 318
  store volatile i32 %v31, ptr addrspace(3) %cell
  %v32 = xor i32 %seed, 325
  store volatile i32 %v32, ptr addrspace(3) %cell
  %v33 = xor i32 %seed, 332
  store volatile i32 %v33, ptr addrspace(3) %cell
  %v34 = xor i32 %seed, 339
  store volatile i32 %v34, ptr addrspace(3) %cell
  %v35 = xor i32 %seed, 346
  store volatile i32 %v35, ptr addrspace(3) %cell
  %v36 = xor i32 %seed, 353
  store volatile i32 %v36, ptr addrspace(3) %cell
  %v37 = xor i32 %seed, 360
  store volatile i32 %v37, ptr addrspace(3) %cell
  %v38 = xor i32 %seed, 367
  store volatile i32 %v38, ptr addrspace(3) %cell
  %v39 = xor i32 %seed, 374
  store volatile i32 %v39, ptr addrspace(3) %cell
  %v40 = xor i32 %seed, 381
  store volatile i32 %v40, ptr addrspace(3) %cell
  %v41 = xor i32 %seed, 388
  store volatile i32 %v41, ptr addrspace(3) %cell
  %v42 = xor i32 %seed, 395
  store volatile i32 %v42, ptr addrspace(3) %cell
  %v43 = xor i32 %seed, 402
  store volatile i32 %v43, ptr addrspace(3) %cell
  %v44 = xor i32 %seed, 409
  store volatile i32 %v44, ptr addrspace(3) %cell
  %v45 = xor i32 %seed, 416
  store volatile i32 %v45, ptr addrspace(3) %cell
  %v46 = xor i32 %seed, 423
  store volatile i32 %v46, ptr addrspace(3) %cell
  %v47 = xor i32 %seed, 430
  store volatile i32 %v47, ptr addrspace(3) %cell
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store volatile i32 %i, ptr addrspace(1) %p
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %trips
  br i1 %more, label %loop, label %done
done:
  store volatile i32 %v0, ptr addrspace(3) %cell
  store volatile i32 %v1, ptr addrspace(3) %cell
  store volatile i32 %v2, ptr addrspace(3) %cell
  store volatile i32 %v3, ptr addrspace(3) %cell
  store volatile i32 %v4, ptr addrspace(3) %cell
  store volatile i32 %v5, ptr addrspace(3) %cell
  store volatile i32 %v6, ptr addrspace(3) %cell
  store volatile i32 %v7, ptr addrspace(3) %cell
  store volatile i32 %v8, ptr addrspace(3) %cell
  store volatile i32 %v9, ptr addrspace(3) %cell
  store volatile i32 %v10, ptr addrspace(3) %cell
  store volatile i32 %v11, ptr addrspace(3) %cell
  store volatile i32 %v12, ptr addrspace(3) %cell
  store volatile i32 %v13, ptr addrspace(3) %cell
  store volatile i32 %v14, ptr addrspace(3) %cell
  store volatile i32 %v15, ptr addrspace(3) %cell
  store volatile i32 %v16, ptr addrspace(3) %cell
  store volatile i32 %v17, ptr addrspace(3) %cell
  store volatile i32 %v18, ptr addrspace(3) %cell
  store volatile i32 %v19, ptr addrspace(3) %cell
  store volatile i32 %v20, ptr addrspace(3) %cell
  store volatile i32 %v21, ptr addrspace(3) %cell
  store volatile i32 %v22, ptr addrspace(3) %cell
  store volatile i32 %v23, ptr addrspace(3) %cell
  store volatile i32 %v24, ptr addrspace(3) %cell
  store volatile i32 %v25, ptr addrspace(3) %cell
  store volatile i32 %v26, ptr addrspace(3) %cell
  store volatile i32 %v27, ptr addrspace(3) %cell
  store volatile i32 %v28, ptr addrspace(3) %cell
  store volatile i32 %v29, ptr addrspace(3) %cell
  store volatile i32 %v30, ptr addrspace(3) %cell
  store volatile i32 %v31, ptr addrspace(3) %cell
  store volatile i32 %v32, ptr addrspace(3) %cell
  store volatile i32 %v33, ptr addrspace(3) %cell
  store volatile i32 %v34, ptr addrspace(3) %cell
  store volatile i32 %v35, ptr addrspace(3) %cell
  store volatile i32 %v36, ptr addrspace(3) %cell
  store volatile i32 %v37, ptr addrspace(3) %cell
  store volatile i32 %v38, ptr addrspace(3) %cell
  store volatile i32 %v39, ptr addrspace(3) %cell
  store volatile i32 %v40, ptr addrspace(3) %cell
  store volatile i32 %v41, ptr addrspace(3) %cell
  store volatile i32 %v42, ptr addrspace(3) %cell
  store volatile i32 %v43, ptr addrspace(3) %cell
  store volatile i32 %v44, ptr addrspace(3) %cell
  store volatile i32 %v45, ptr addrspace(3) %cell
  store volatile i32 %v46, ptr addrspace(3) %cell
  store volatile i32 %v47, ptr addrspace(3) %cell
  ret void
}

; RUN: heddle compile %s --arch sm_86 --stats %t.with -o %t.ptx
; RUN: sed 's/ "nvvm.minctasm"="8"//' %s | heddle compile - --arch sm_86 --stats %t.without -o %t.plain
; RUN: grep -v minnctapersm %t.ptx | diff - %t.plain
; RUN: diff %t.with %t.without
