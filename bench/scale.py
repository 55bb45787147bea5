"""Time and memory on very large functions, against llc in the same run. Run `scripts/bench --scale`."""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

BIG_KERNEL = Path(__file__).with_name("big_kernel.py")
# Ten times the usual size.
SIZES = {
    "straight": 100_000,
    "memory": 10_000,
    "diamonds": 10_000,
    "chain": 10_000,
    "irreducible": 10_000,
    "functions": 10_000,
    "nest": 1_000,
    "switch": 2_000,
    "ladder": 5_000,
    "wide": 5_000,
    "crowd": 10_000,
    "calls": 10_000,
}
RUNS, IR_STAGE_RUNS = 3, 7


@dataclass(frozen=True)
class Usage:
    seconds: float
    mebibytes: float


def usage(*command: str | Path) -> Usage:
    """Processor time, user and system, and the peak of resident memory."""
    child = subprocess.Popen(command)
    _, status, used = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed")
    return Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)


def ir_stage_seconds(plugin: Path, ir: Path) -> float:
    """By LLVM's pass timer, which leaves out reading the file."""
    command = [
        "opt",
        f"-load-pass-plugin={plugin}",
        "-passes=heddle",
        "-time-passes",
        "-disable-output",
        str(ir),
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"([\d.]+) \([ \d.]+%\)\s+heddle::", report)[0])


def generate(shape: str, size: int, folder: Path) -> Path:
    ir = folder / f"{shape}{size}.ll"
    with ir.open("w") as file:
        subprocess.run([sys.executable, BIG_KERNEL, shape, str(size)], stdout=file, check=True)
    return ir


def row(heddle: Path, shape: str, size: int, folder: Path) -> list[str]:
    usual, large, ptx = generate(shape, size // 10, folder), generate(shape, size, folder), folder / "out.ptx"
    rounds = [
        (usage("llc", "-O3", "-mcpu=sm_90", large, "-o", ptx), usage(heddle, "compile", large, "-o", ptx))
        for _ in range(RUNS)
    ]
    stock, ours = (min(runs, key=lambda run: run.seconds) for runs in zip(*rounds, strict=True))
    plugin = heddle.with_name("libheddle.so")
    stages = [[ir_stage_seconds(plugin, ir) for ir in (usual, large)] for _ in range(IR_STAGE_RUNS)]
    short, long = map(min, zip(*stages, strict=True))
    return [
        f"{shape} {size:,}",
        f"{stock.seconds:.1f} s, {stock.mebibytes:.0f} MiB",
        f"{ours.seconds / stock.seconds:.2f}",
        f"{ours.mebibytes / stock.mebibytes:.2f}",
        f"{1000 * long:.0f} ms",
        f"{long / short:.1f}",
    ]


def rows(heddle: Path) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        return [row(heddle, shape, size, Path(folder)) for shape, size in SIZES.items()]
