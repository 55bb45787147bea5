"""Checks and times every build of one workload, on the same buffers and the same random inputs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import POISON, random_contents
from .compare import difference, reference_fault
from .driver import Driver, GpuError
from .launch import load_build
from .manifest import REFERENCE, Workload

# Stock LLVM once more. Its output shows whether the workload is repeatable, and its time the noise.
CONTROL = "control"
WARM_UP_ROUNDS = 3


@dataclass
class Measurement:
    name: str
    # Every timed run, by build.
    milliseconds: dict[str, list[float]] = field(default_factory=dict)
    # What was wrong with a build's output, for those builds where something was.
    mismatches: dict[str, str] = field(default_factory=dict)
    # Why the workload did not finish.
    error: str | None = None


class Buffers:
    """A workload's arrays on the device, with a spare copy of those that it changes in place."""

    def __init__(self, driver: Driver, workload: Workload, seed: int) -> None:
        self.driver = driver
        self.outputs = {name: array for name, array in workload.arrays.items() if array.is_output}
        self.addresses = {name: driver.allocate(array.bytes) for name, array in workload.arrays.items()}
        self.initial: dict[str, NDArray[Any]] = {}
        self.spares: dict[str, int] = {}
        random = np.random.default_rng(seed)
        for name, array in workload.arrays.items():
            if array.fill is None:
                continue
            contents = random_contents(array, random)
            if array.is_output:
                self.initial[name], self.spares[name] = contents, driver.allocate(array.bytes)
            driver.upload(self.spares.get(name, self.addresses[name]), contents)

    def reset(self) -> None:
        for name, array in self.outputs.items():
            if name in self.spares:
                self.driver.copy(self.addresses[name], self.spares[name], array.bytes)
            else:
                self.driver.fill(self.addresses[name], POISON, array.bytes)

    def outputs_of(self, run: Callable[[], None]) -> dict[str, NDArray[np.uint8]]:
        self.reset()
        run()
        self.driver.synchronize()
        return {name: self.driver.download(self.addresses[name], a.bytes) for name, a in self.outputs.items()}


@contextmanager
def blaming(build: str) -> Iterator[None]:
    try:
        yield
    except (GpuError, OSError) as error:
        raise GpuError(f"{build}: {error}") from error


def check(buffers: Buffers, runs: dict[str, Callable[[], None]]) -> dict[str, str]:
    with blaming(REFERENCE):
        expected = buffers.outputs_of(runs[REFERENCE])
    faults = {
        REFERENCE: {
            name: reference_fault(array, expected[name], buffers.initial.get(name))
            for name, array in buffers.outputs.items()
        }
    }
    for build in [build for build in runs if build != REFERENCE]:
        with blaming(build):
            actual = buffers.outputs_of(runs[build])
        faults[build] = {
            name: difference(
                array, expected[name], actual[name], array.nvcc_tolerance if build == "nvcc" else 0
            )
            for name, array in buffers.outputs.items()
        }
    return {
        build: "; ".join(f"{name}: {fault}" for name, fault in found.items() if fault)
        for build, found in faults.items()
        if any(found.values())
    }


def time_runs(buffers: Buffers, runs: dict[str, Callable[[], None]], repeats: int) -> dict[str, list[float]]:
    """Takes the builds in turn, so that a change of clock speed falls on all of them alike.

    Before each run the L2 cache is overwritten. Nothing waits until the end, so the host gets ahead
    of the GPU, and its own time is not measured.
    """
    driver, builds = buffers.driver, list(runs)
    evict_l2 = driver.l2_evictor()
    timed = []
    for turn in range(WARM_UP_ROUNDS + repeats):
        first = turn % len(builds)
        for build in builds[first:] + builds[:first]:
            buffers.reset()
            evict_l2()
            start = driver.record_event()
            runs[build]()
            stop = driver.record_event()
            if turn >= WARM_UP_ROUNDS:
                timed.append((build, start, stop))
    driver.synchronize()
    return {
        build: [driver.milliseconds(start, stop) for b, start, stop in timed if b == build]
        for build in builds
    }


def measure(driver: Driver, bundle: Path, workload: Workload, seed: int, repeats: int) -> Measurement:
    measurement = Measurement(workload.name)
    try:
        buffers = Buffers(driver, workload, seed)
        runs = {}
        for build, file in workload.builds.items():
            with blaming(build):
                runs[build] = load_build(driver, bundle / file, workload, buffers.addresses)
        runs[CONTROL] = runs[REFERENCE]
        measurement.mismatches = check(buffers, runs)
        measurement.milliseconds = time_runs(buffers, runs, repeats)
    except GpuError as error:
        measurement.error = str(error)
    return measurement
