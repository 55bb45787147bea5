"""Writes modules for the tests of --tune, and runs it in ways that lit cannot."""

import json
import subprocess
import sys
from pathlib import Path


def storing(name, number):
    return f"define ptx_kernel void @{name}(ptr %p) {{\n  store i32 {number}, ptr %p\n  ret void\n}}\n"


def long_names():
    print(*(storing(f"k{number}_".ljust(1400, "x"), number) for number in range(100)))


def together():
    commands = []
    for number in range(16):
        Path(f"{number}.ll").write_text(storing(f"own{number}", 0) + storing("namesake", number))
        commands.append(
            ["heddle", "compile", f"{number}.ll", "--tune", "--budget=0", "--save-tuning=all.json"]
        )
    assert [process.wait() for process in [subprocess.Popen(command) for command in commands]] == 16 * [0]
    assert len(json.loads(Path("all.json").read_text())["kernels"]) == 32
    for number in range(16):
        replay = ["heddle", "compile", f"{number}.ll", "--set=tuning=all.json"]
        assert subprocess.run(replay, capture_output=True, check=True).stderr == b""


def interrupted():
    command = ["heddle", "compile", "long.ll", "--tune", "--save-tuning=long.json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("round 1" in line for line in process.stderr)
        process.kill()


def array():
    """Keeps 96 sums in an array, which leaves the stack only with more than 64 registers."""
    print("""define ptx_kernel void @k(ptr %x, ptr %y, i32 %n) {
entry:
  %sums = alloca [96 x float]
  call void @llvm.memset.p0.i64(ptr align 4 %sums, i8 0, i64 384, i1 false)
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  br label %outer
outer:
  %i = phi i32 [0, %entry], [%i.next, %latch]
  %from = getelementptr float, ptr %x, i32 %i
  %first = load float, ptr %from
  br label %inner
inner:
  %j = phi i32 [0, %outer], [%j.next, %inner]
  %value = phi float [%first, %outer], [%new, %inner]
  %place = getelementptr float, ptr %sums, i32 %j
  %old = load float, ptr %place
  %new = call float @llvm.maxnum.f32(float %old, float %value)
  %less = fsub float %new, %old
  store float %less, ptr %place
  %j.next = add nuw nsw i32 %j, 1
  %inner.done = icmp eq i32 %j.next, 96
  br i1 %inner.done, label %latch, label %inner
latch:
  %i.next = add nuw nsw i32 %i, 1
  %outer.done = icmp eq i32 %i.next, %n
  br i1 %outer.done, label %exit, label %outer
exit:
  %to = getelementptr float, ptr %y, i32 %thread
  store float %new, ptr %to
  ret void
}""")


globals()[sys.argv[1]]()
