"""Builds each workload for its full size, specialised or tuned, and estimates the result at that size
and at one that the compiler did not see."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import builds
import execute
from compilers import STOCK, STOCK_FLAGS, Failure
from markdown import print_table
from summary import GROUPS
from workloads.build import Build
from workloads.model import Size, Workload

OWN = "built for the launch"


@dataclass(frozen=True)
class Result:
    """Estimated times over llc's. Triton's kernels have no build by nvcc."""

    default: float
    own: float
    nvcc: float | None
    second_default: float
    second_own: float
    kernels: int
    seconds: float
    choices: list[str]


# The columns of the table of means.
RATIOS: dict[str, Callable[[Result], float | None]] = {
    "Default ÷ llc": lambda it: it.default,
    "This ÷ llc": lambda it: it.own,
    "This ÷ nvcc": lambda it: it.nvcc and it.own / it.nvcc,
    "This ÷ default": lambda it: it.own / it.default,
    "The same on the second size": lambda it: it.second_own / it.second_default,
}


def build_for(
    workload: Workload, like: Build, size: Size, flags: list[str], folder: Path
) -> tuple[Build, str]:
    """Also returns what the command said."""
    file, ptx = execute.write_launches(workload, like, size, folder), folder / "own.ptx"
    command = builds.heddle_command(workload.source, flags)
    done = subprocess.run([*command, "--launch", file, "-o", ptx], capture_output=True, text=True)
    if done.returncode:
        raise Failure(done.stderr)
    sys.stderr.writelines(line for line in done.stderr.splitlines(True) if "warning" in line)
    return replace(like, ptx=ptx), done.stderr


def check(workload: Workload, rivals: dict[str, Build], folder: Path) -> None:
    """At the small size its own versions run, and those for the full size mostly leave it alone."""
    own = {
        f"for the {size.value} size": build_for(
            workload, rivals["llc"], size, ["--judge=static"], folder / size.value
        )[0]
        for size in (Size.SMALL, Size.FULL)
    }
    execute.verify(workload, {name: rivals[name] for name in ("llc", STOCK)} | own, folder / "run", [])


def measure(workload: Workload, rivals: dict[str, Build], flags: list[str], folder: Path) -> Result:
    start = time.perf_counter()
    own, said = build_for(workload, rivals["llc"], Size.FULL, ["--judge=estimate", *flags], folder / "full")
    seconds = time.perf_counter() - start
    compared = {name: rivals[name] for name in ("llc", "heddle")} | {OWN: own}
    execute.verify(workload, compared | {STOCK: rivals[STOCK]}, folder / "small", [])

    def ratios(size: Size, chosen: dict[str, Build]) -> dict[str, float]:
        costs = execute.estimate(workload, chosen, folder / size.value, size)
        return {
            name: it.estimated_microseconds / costs["llc"].estimated_microseconds
            for name, it in costs.items()
        }

    full = ratios(Size.FULL, compared | {name: it for name, it in rivals.items() if name == "nvcc"})
    second = ratios(Size.SECOND, compared)
    choices = [
        re.sub(r"assume=\S*", "a version", it) for it in re.findall(r"(?m) estimate  \S+ +(.*)$", said)
    ]
    kernels = len({launch.kernel for launch in workload.problem(Size.SMALL).launches})
    return Result(
        full["heddle"], full[OWN], full.get("nvcc"), second["heddle"], second[OWN], kernels, seconds, choices
    )


def print_tables(results: dict[Workload, Result]) -> None:
    def cells(result: Result) -> list[str]:
        ratios = [ratio(result) for ratio in RATIOS.values()]
        return [f"{it:.3f}" if it else "-" for it in ratios] + [
            f"{result.seconds:.0f}",
            "; ".join(result.choices),
        ]

    columns = " | ".join(RATIOS)
    rows = [[f"`{w.name}`", *cells(r)] for w, r in results.items() if not w.is_in_held_out_application]
    if rows:
        print_table(f"Estimated time | {columns} | Seconds | What --tune chose for each kernel", rows)
    rows = []
    for group, has in GROUPS.items():
        if members := [result for workload, result in results.items() if has(workload)]:
            by_column = [[it for it in map(ratio, members) if it] for ratio in RATIOS.values()]
            means = [
                f"{statistics.geometric_mean(c):.3f} ({statistics.median(c):.3f}, {max(c):.3f})" if c else "-"
                for c in by_column
            ]
            seconds = statistics.median(result.seconds / result.kernels for result in members)
            rows.append([group, str(len(members)), *means, f"{seconds:.0f}"])
    print_table(f"Mean (median, worst) | Workloads | {columns} | Median seconds for a kernel", rows)


def run(
    workloads: list[Workload], flags: list[str], files: Path, wants_json: bool, only_checks: bool
) -> None:
    """One workload at a time, so that each build has the whole machine."""
    built = builds.build(
        (workload.source for workload in workloads), {STOCK: STOCK_FLAGS, "heddle": []}, files / "ptx"
    )
    results, failures = {}, []
    for workload in workloads:
        rivals, folder = built[workload.source], files / workload.name
        try:
            if only_checks:
                check(workload, rivals, folder)
            else:
                results[workload] = measure(workload, rivals, flags, folder)
        except Failure as failure:
            print(f"{workload.name}: FAILED\n{failure}", file=sys.stderr)
            failures.append(workload.name)
        else:
            print(f"{workload.name}: outputs agree", file=sys.stderr, flush=True)
            shutil.rmtree(folder)
    if wants_json:
        print(json.dumps({workload.name: asdict(result) for workload, result in results.items()}, indent=1))
    elif results:
        print_tables(results)
    if failures:
        raise Failure(f"{', '.join(failures)} failed; the files are in {files}")
    shutil.rmtree(files)
