"""The static tables: Heddle against llc and nvcc on a corpus, by what ptxas makes of each kernel.

Ratios are geometric means over the kernels for which either side needs more than 32 registers;
below that, occupancy is full already. Run it through `scripts/bench --static`.
"""

import argparse
import json
import os
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import corpus
import regions
import scale
from compilers import (
    HEDDLE,
    ROOT,
    Command,
    folder_name,
    gpu_for,
    heddle,
    llc,
    output,
    portable_names,
    set_flags,
)
from markdown import print_table

FULL_OCCUPANCY_REGISTERS = 32
LLC_VARIANTS = ["-enable-misched", "-nvptx-sched4reg"]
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


def measure(files: list[Path]) -> dict[tuple[str, str], Kernel]:
    def one(ptx: Path) -> dict[tuple[str, str], Kernel]:
        entries = json.loads(output(HEDDLE, "measure", "--json", ptx))["kernels"]
        kernels = [Kernel(*(entry[field.name] for field in fields(Kernel))) for entry in entries]
        names = portable_names([kernel.name for kernel in kernels])
        return {(ptx.name.split(".")[0], name): kernel for name, kernel in zip(names, kernels, strict=True)}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {key: kernel for found in pool.map(one, files) for key, kernel in found.items()}


def build(name: str, command: Command, sources: list[Path], results: Path) -> Build:
    """Compile one file at a time, so that the times compare."""
    print(f"building with {name}", file=sys.stderr, flush=True)
    folder = results / folder_name(name)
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


def print_tables(
    options: argparse.Namespace, heddle_flags: dict[str, list[str]], settings: list[str]
) -> None:
    """Each of `heddle_flags` is also compared with nvcc, and each of `settings` only with llc."""
    name = options.corpus or "core"
    folder, results = ROOT / "target/corpus" / name, ROOT / "target/bench" / name
    corpus.build(ROOT / "bench/recipes" / name, folder)
    sources = sorted(folder.glob("*.ll"))

    base = build("llc", llc(), sources, results)
    ours = [build(label, heddle(*flags), sources, results) for label, flags in heddle_flags.items()]
    others = [build(f"llc {flag}", llc(flag), sources, results) for flag in LLC_VARIANTS]
    nvcc = Build("nvcc", measure(sorted(folder.glob("*.nvcc.ptx"))), None)
    strategies = [f"keep-if-worse=on,{strategy}" for strategy in STRATEGIES if options.strategies]
    variants = [
        build(f"heddle {text}", heddle(*set_flags(text)), sources, results) for text in settings + strategies
    ]

    if options.kernels:
        print_kernels(base, ours[-1])
    print_summary(base, [*others, nvcc, *ours, *variants])
    print_summary(nvcc, ours)
    print_forecast_error(base, sources)
    print_compile_time(sources)
    if options.regions:
        print_regions(base, sources)
