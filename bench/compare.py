"""Compare Heddle with llc and nvcc on the corpus, by what ptxas makes of each kernel.

Ratios are geometric means over the kernels for which either side needs more than 32 registers;
below that, occupancy is full already. Run it through scripts/bench.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import corpus
import regions
import scale

ROOT = Path(__file__).resolve().parent.parent
HEDDLE = ROOT / "target/release/heddle"
FULL_OCCUPANCY_REGISTERS = 32
LLC_VARIANTS = ["-enable-misched", "-nvptx-sched4reg"]
SWITCHES = [
    "rematerialize",
    "hoist",
    "limit-unrolling",
    "dead-slots",
    "reorder-for-pressure",
    "batch-loads",
    "reassociate",
]
STRATEGIES = ["priority=lexicographic", "priority=weighted"] + [
    f"scheduler={name}" for name in ("list-burr", "list-hybrid", "source", "converge", "exact")
]


@dataclass(frozen=True)
class Kernel:
    name: str
    registers: int
    spill_bytes: int
    warps: int
    instructions: int
    cycles: int


@dataclass(frozen=True)
class Build:
    name: str
    # By file and by a name that all compilers share.
    kernels: dict[tuple[str, str], Kernel]
    seconds: float | None


Command = Callable[[Path, str], list[str | Path]]


def output(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return done.stdout


def llc(*flags: str) -> Command:
    return lambda ir, gpu: ["llc", "-O3", f"-mcpu={gpu}", "-mattr=+ptx88", *flags, ir]


def gpu_for(ir: Path) -> str:
    return "sm_90a" if "wgmma" in ir.read_text() else "sm_90"


def set_flags(settings: str) -> list[str]:
    return [f"--set={setting}" for setting in settings.split(",")]


def heddle(*flags: str) -> Command:
    return lambda ir, gpu: [HEDDLE, "compile", f"--arch={gpu}", "--ptx-version=8.8", *flags, ir]


def portable_name(symbol: str) -> str:
    """The demangled name, less the namespace that CCCL derives from the compiler's flags."""
    return re.sub(r"(CUB|THRUST)_\d+_SM_\w+::", "", output("llvm-cxxfilt", symbol).strip())


def measure(files: list[Path]) -> dict[tuple[str, str], Kernel]:
    def one(ptx: Path) -> dict[tuple[str, str], Kernel]:
        kernels = [
            Kernel(**fields) for fields in json.loads(output(HEDDLE, "measure", "--json", ptx))["kernels"]
        ]
        return {(ptx.name.split(".")[0], portable_name(kernel.name)): kernel for kernel in kernels}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {key: kernel for found in pool.map(one, files) for key, kernel in found.items()}


def build(name: str, command: Command, sources: list[Path], results: Path) -> Build:
    """Compile one file at a time, so that the times compare."""
    print(f"building with {name}", file=sys.stderr, flush=True)
    folder = results / re.sub(r"[ =-]+", "-", name)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder / f"{ir.stem}.ptx" for ir in sources]
    gpus = [gpu_for(ir) for ir in sources]
    start = time.perf_counter()
    for ir, gpu, ptx in zip(sources, gpus, files, strict=True):
        output(*command(ir, gpu), "-o", ptx)
    seconds = time.perf_counter() - start
    return Build(name, measure(files), seconds)


def pairs(base: Build, other: Build) -> dict[tuple[str, str], tuple[Kernel, Kernel]]:
    shared = {
        key: (base.kernels[key], other.kernels[key]) for key in sorted(base.kernels.keys() & other.kernels)
    }
    return {
        key: both for key, both in shared.items() if max(k.registers for k in both) > FULL_OCCUPANCY_REGISTERS
    }


def print_table(heading: str, rows: list[list[str]]) -> None:
    print(f"| {heading} |\n|{' --- |' * len(rows[0])}")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    print()


def print_summary(base: Build, others: list[Build]) -> None:
    rows = []
    for other in others:
        both = pairs(base, other).values()
        ratios = [
            statistics.geometric_mean(getattr(new, figure) / getattr(old, figure) for old, new in both)
            for figure in ("registers", "warps", "instructions", "cycles")
        ]
        gain, lose = (
            sum(new.warps > old.warps for old, new in both),
            sum(new.warps < old.warps for old, new in both),
        )
        spill = sum(new.spill_bytes > old.spill_bytes for old, new in both)
        seconds = f"{other.seconds / base.seconds:.2f}" if other.seconds and base.seconds else "-"
        rows.append(
            [
                other.name,
                str(len(both)),
                *(f"{r:.3f}" for r in ratios),
                f"{gain} / {lose}",
                str(spill),
                seconds,
            ]
        )
    figures = "Kernels | Registers | Warps | SASS | Cycles | Gain / lose warps | Spill more | Time, one run"
    print_table(f"Against {base.name} | {figures}", rows)


def print_kernels(base: Build, other: Build) -> None:
    figures = ("registers", "warps", "spill_bytes", "instructions", "cycles")
    rows = [
        [
            file,
            re.split(r"[<(]", name)[0].split("::")[-1],
            *(f"{getattr(old, f)} > {getattr(new, f)}" for f in figures),
        ]
        for (file, name), (old, new) in pairs(base, other).items()
    ]
    print_table(
        f"File | Kernel, {base.name} > {other.name} | Registers | Warps | Spill bytes | SASS | Cycles", rows
    )


def stats(settings: str, ir: Path) -> Any:
    return json.loads(output(*heddle("--stats=-", *set_flags(settings))(ir, gpu_for(ir)), "-o", os.devnull))


def print_regions(base: Build, sources: list[Path]) -> None:
    def compile_with(settings: str) -> tuple[list[regions.Region], float]:
        start = time.perf_counter()
        entries = [entry for ir in sources for entry in stats(settings, ir)["regions"]]
        found = [regions.Region(**entry) for entry in entries if entry.pop("pass") == "pre-ra"]
        return found, time.perf_counter() - start

    assert base.seconds
    regions.report(compile_with, base.seconds)


def print_forecast_error(base: Build, sources: list[Path]) -> None:
    """How far Heddle's forecast of the registers is from ptxas's, on llc's code."""
    forecasts = {
        (ir.stem, entry["function"]): entry["registers_before"]
        for ir in sources
        for entry in stats("ir=off", ir)["functions"]
    }
    found = [(forecasts[file, kernel.name], kernel.registers) for (file, _), kernel in base.kernels.items()]
    errors = [
        abs(min(ours, 255) / real - 1) for ours, real in found if max(ours, real) > FULL_OCCUPANCY_REGISTERS
    ]
    tenths = statistics.quantiles(errors, n=10)
    print(
        f"Error of the register forecast on {len(errors)} kernels: median {tenths[4]:.0%}, "
        f"80th percentile {tenths[7]:.0%}, worst {max(errors):.0%}."
    )


def print_compile_time(sources: list[Path]) -> None:
    """The two take turns, and each file counts with its best run: a shared machine's speed drifts."""
    totals = [0.0, 0.0]
    for ir in sources:
        commands = [command(ir, gpu_for(ir)) for command in (llc(), heddle())]
        rounds = [[scale.usage(*command, "-o", os.devnull).seconds for command in commands] for _ in range(5)]
        totals = [total + min(runs) for total, runs in zip(totals, zip(*rounds, strict=True), strict=True)]
    stock, ours = totals
    print(f"Processor time: llc {stock:.2f} s, Heddle {ours:.2f} s, {ours / stock:.2f} times llc's.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", choices=["core", "extended"], default="core")
    parser.add_argument("--tune", action="store_true", help="add a build with --tune")
    parser.add_argument("--each-off", action="store_true", help="add a build without each transformation")
    parser.add_argument(
        "--with",
        dest="extra",
        action="append",
        default=[],
        metavar="NAME=VALUE,...",
        help="add a build with these options",
    )
    parser.add_argument("--strategies", action="store_true", help="add a build with each strategy")
    parser.add_argument("--regions", action="store_true", help="also report on the exact search")
    parser.add_argument("--kernels", action="store_true", help="also list every kernel")
    parser.add_argument("--scale", action="store_true", help="instead, time very large functions")
    options = parser.parse_args()

    llvm = os.environ.get("LLVM_SYS_221_PREFIX") or output("llvm-config-22", "--prefix").strip()
    os.environ["PATH"] = os.pathsep.join([f"{llvm}/bin", str(corpus.CUDA / "bin"), os.environ["PATH"]])
    if options.scale:
        print_table(
            "Shape | llc | Time | Memory | IR stage | Against a tenth of the size", scale.rows(HEDDLE)
        )
        return
    folder, results = ROOT / "target/corpus" / options.corpus, ROOT / "target/bench" / options.corpus
    corpus.build(ROOT / "bench/recipes" / options.corpus, folder)
    sources = sorted(folder.glob("*.ll"))

    base = build("llc", llc(), sources, results)
    ours = [build("heddle", heddle(), sources, results)]
    if options.tune:
        ours.append(build("heddle --tune", heddle("--tune"), sources, results))
    others = [build(f"llc {flag}", llc(flag), sources, results) for flag in LLC_VARIANTS]
    nvcc = Build("nvcc", measure(sorted(folder.glob("*.nvcc.ptx"))), None)
    settings = [f"{switch}=off" for switch in SWITCHES if options.each_off] + options.extra
    settings += [f"keep-if-worse=on,{strategy}" for strategy in STRATEGIES if options.strategies]
    variants = [build(f"heddle {text}", heddle(*set_flags(text)), sources, results) for text in settings]

    if options.kernels:
        print_kernels(base, ours[-1])
    print_summary(base, [*others, nvcc, *ours, *variants])
    print_summary(nvcc, ours)
    print_forecast_error(base, sources)
    print_compile_time(sources)
    if options.regions:
        print_regions(base, sources)


if __name__ == "__main__":
    main()
