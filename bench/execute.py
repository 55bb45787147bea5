"""Runs a workload's builds on the emulator: whole at the small size, and a sample at the full size."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from compilers import HEDDLE, RIVALS, STOCK, Failure, folder_name, output
from workloads import launch_file
from workloads.agreement import compare, vacuity
from workloads.build import Build
from workloads.model import Data, Output, Problem, Size, Workload

T = TypeVar("T")


@dataclass(frozen=True)
class Cost:
    """Of all a workload's launches."""

    warp_instructions: int
    global_sectors: int
    local_sectors: int
    estimated_microseconds: float
    # What bounds the longest launch.
    bound: str

    @property
    def sectors(self) -> int:
        return self.global_sectors + self.local_sectors


def with_each_build(
    problem: Problem, builds: dict[str, Build], folder: Path, run: Callable[[Path, Path], T]
) -> dict[str, T]:
    """Calls `run` with a build's PTX and launch file, once for each different PTX."""
    arrays = launch_file.write_arrays(problem.memory(), folder)
    by_ptx: dict[bytes, T] = {}
    by_build = {}
    for name, build in builds.items():
        launches = folder / f"{folder_name(name)}.json"
        launch_file.write(launches, arrays, [build.resolve(launch) for launch in problem.launches])
        ptx = build.ptx.read_bytes()
        if ptx not in by_ptx:
            by_ptx[ptx] = run(build.ptx, launches)
        by_build[name] = by_ptx[ptx]
    return by_build


def write_launches(workload: Workload, build: Build, size: Size, folder: Path) -> Path:
    problem, file = workload.problem(size), folder / "launches.json"
    arrays = launch_file.write_arrays(problem.memory(), folder)
    launch_file.write(file, arrays, [build.resolve(launch) for launch in problem.launches])
    return file


def difference(found: Data, expected: Data, tolerance: float) -> str | None:
    return compare(HEDDLE, found, expected, tolerance).fault


def disagreements(wanted: Output, results: dict[str, Data]) -> Iterator[str]:
    """Stock's result is held to the reference, and every other to stock's: Heddle's own to the last bit."""
    stock, loose = results[STOCK], max(wanted.tolerance, wanted.order_tolerance)
    if wrong := vacuity(stock, wanted.view(wanted.array.data)):
        yield f"stock's {wanted.array.name} {wrong}"
    if wanted.reference and (wrong := difference(stock, wanted.reference(), loose)):
        yield f"stock's {wanted.array.name} is not the reference's: {wrong}"
    for name, found in results.items():
        if wrong := difference(found, stock, loose if name in ["llc", *RIVALS] else wanted.order_tolerance):
            yield f"{wanted.array.name} from {name} is not stock's: {wrong}"


def is_known_fault(workload: Workload, failure: Failure) -> bool:
    found = re.search(r"(?s) (race|misaligned access): .*", str(failure))
    return bool(workload.known_fault and found and workload.known_fault in found[0])


def verify(workload: Workload, builds: dict[str, Build], folder: Path, run_flags: list[str]) -> bool:
    """Returns whether stock has llc's bits."""
    problem = workload.problem(Size.SMALL)

    def run(ptx: Path, launches: Path) -> Path:
        out = launches.with_name(f"{launches.stem}.out")
        command: list[str | Path] = [HEDDLE, "run", "--no-estimate", ptx, "--launch", launches, "--out", out]
        try:
            output(*command, *run_flags)
        except Failure as failure:
            if not is_known_fault(workload, failure):
                raise
            output(*command)
        return out

    folders = with_each_build(problem, builds, folder, run)
    wrong = [] if problem.outputs else ["it has no outputs to compare"]
    is_as_llc = True
    for wanted in problem.outputs:
        results = {name: launch_file.read(wanted, out) for name, out in folders.items()}
        wrong += disagreements(wanted, results)
        is_as_llc &= not difference(results["llc"], results[STOCK], wanted.order_tolerance)
    if wrong:
        raise Failure("\n".join(wrong))
    return is_as_llc


def total(launches: list[dict[str, Any]]) -> Cost:
    for launch in launches:
        if launch["estimated_microseconds"] is None:
            raise Failure(f"heddle measure gave no estimate for {launch['kernel']}")
    summed = ["warp_instructions", "global_sectors", "local_sectors", "estimated_microseconds"]
    longest = max(launches, key=lambda launch: launch["estimated_microseconds"])
    return Cost(**{key: sum(launch[key] for launch in launches) for key in summed}, bound=longest["bound"])


def samples(launches: list[dict[str, Any]]) -> set[int]:
    """How many blocks ran, of each launch that was cut short, or else of the largest."""
    short = {launch["sampled_blocks"] for launch in launches if launch["sampled_blocks"] < launch["blocks"]}
    return short or {max(launch["blocks"] for launch in launches)}


def estimate(workload: Workload, builds: dict[str, Build], folder: Path, size: Size) -> dict[str, Cost]:
    """Every build gets the first one's sample of blocks, or the estimates would differ for that alone."""
    sample_flag: list[str] = []

    def measure(ptx: Path, launches: Path) -> Cost:
        kernels = {f"--kernel={launch['kernel']}" for launch in json.loads(launches.read_text())["launches"]}
        command: list[str | Path] = [HEDDLE, "measure", ptx, "--launch", launches, "--json", *sorted(kernels)]
        found = json.loads(output(*command, *sample_flag))["launches"]
        if not sample_flag:
            sizes = samples(found)
            sample_flag.append(f"--sample={max(sizes)}")
            if len(sizes) > 1:
                return measure(ptx, launches)
        return total(found)

    return with_each_build(workload.problem(size), builds, folder, measure)
