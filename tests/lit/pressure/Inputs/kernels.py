"""kernels.py SHAPE: prints a kernel that has too many values live, for the reason that SHAPE names."""

import random
import sys

COUNT = 128  # leaves 12 warps, so that more are worth having
START = """target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(ptr addrspace(1) %p, i32 %n, float %scale) {attributes} {{
entry:
  %tid = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr i32, ptr addrspace(1) %p, i32 %tid"""
LOOP = """  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]"""
LATCH = """  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %after
after:"""


def store(kind, value):
    print(f"  store volatile {kind} {value}, ptr addrspace(1) %mine")


def chase(start):
    """Loads that wait for each other, which only more warps can hide."""
    print("  %beyond = getelementptr i32, ptr addrspace(1) %p, i32 64")
    for index in range(16):
        print(f"  %small{index} = and i32 {f'%link{index - 1}' if index else start}, 31")
        print(f"  %place{index} = getelementptr i32, ptr addrspace(1) %beyond, i32 %small{index}")
        print(f"  %link{index} = load i32, ptr addrspace(1) %place{index}")
    store("i32", "%link15")


def busy_loop():
    print(LOOP)
    chase("%i")
    for _ in range(300):
        store("i32", "%i")
    print(LATCH)


def across_loop(kind, formula, count=COUNT):
    """Values that are used before a loop and again after it."""
    print("  %real = uitofp i32 %tid to float")
    for index in range(count):
        print(f"  %v{index} = {formula.format(2 * index + 3)}")
        store(kind, f"%v{index}")
    busy_loop()
    for index in range(count):
        store(kind, f"%v{index}")


def sunk():
    """Sums that LLVM sinks below the loop, which keeps both terms of each live across it."""
    for index in range(COUNT // 2):
        for term in "ab":
            print(f"  %{term}{index} = load volatile i32, ptr addrspace(1) %mine")
        print(f"  %v{index} = xor i32 %a{index}, %b{index}")
    print("  %skip = icmp eq i32 %n, 77\n  br i1 %skip, label %leave, label %use\nleave:")
    chase("%n")
    print("  ret void\nuse:")
    for index in range(COUNT // 2):
        store("i32", f"%v{index}")


def wide_loop():
    """A sum of sixteen loads an iteration."""
    print(LOOP, "\n  %s0 = phi float [ 0.0, %entry ], [ %s16, %loop ]")
    print("  %row = getelementptr inbounds i32, ptr addrspace(1) %mine, i32 %i")
    for index in range(16):
        print(f"  %at{index} = getelementptr inbounds i32, ptr addrspace(1) %row, i32 {256 * index}")
        print(f"  %x{index} = load float, ptr addrspace(1) %at{index}")
        print(f"  %s{index + 1} = fadd float %s{index}, %x{index}")
    print(LATCH.replace("add i32 %i, 1", "add nsw i32 %i, 4096").replace("ult", "slt"))
    store("float", "%s16")


def loads_first():
    """A copy that loads everything before it stores anything."""
    print("  %theirs = getelementptr i32, ptr addrspace(3) null, i32 %tid")
    for index in range(96):
        print(f"  %from{index} = getelementptr i32, ptr addrspace(1) %mine, i32 {256 * index}")
        print(f"  %x{index} = load i32, ptr addrspace(1) %from{index}")
    for index in range(96):
        print(f"  %to{index} = getelementptr i32, ptr addrspace(3) %theirs, i32 {64 * index}")
        print(f"  store i32 %x{index}, ptr addrspace(3) %to{index}")


def tangle():
    """Loads that feed a web of sums, so that no greedy order is the best, with no register to spare."""
    rng = random.Random(48)
    values = [f"%x{index}" for index in range(14)]
    for index, value in enumerate(values):
        print(f"  %at{index} = getelementptr i32, ptr addrspace(1) %mine, i32 {256 * index}")
        print(f"  {value} = load i32, ptr addrspace(1) %at{index}")
    unread = set(values)
    for index in range(24):
        left, right = rng.sample(values, 2)
        print(f"  %m{index} = mul i32 {left}, {right}")
        values.append(f"%m{index}")
        unread = unread - {left, right} | {f"%m{index}"}
    for index, value in enumerate(sorted(unread)):
        print(f"  store i32 {value}, ptr addrspace(3) inttoptr (i64 {64 * index} to ptr addrspace(3))")


SHAPES = {
    "tangle": tangle,
    "indices": lambda: across_loop("i32", "mul i32 %tid, {}"),
    "rounded": lambda: across_loop("float", "fmul float %real, {}.0"),
    "fusable": lambda: across_loop("float", "fmul contract float %real, {}.0"),
    "sunk": sunk,
    "some-indices": lambda: across_loop("i32", "mul i32 %tid, {}", 48),
    "wide-loop": wide_loop,
    "loads-first": loads_first,
}
shape = sys.argv[1]
bounds = {"wide-loop": '"nvvm.maxntid"="256" "nvvm.minctasm"="1"', "tangle": '"nvvm.maxnreg"="16"'}
print(START.format(attributes=bounds.get(shape, "")))
SHAPES[shape]()
print("  ret void\n}")
