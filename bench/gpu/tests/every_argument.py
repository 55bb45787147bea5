"""Runs every_argument.cu through the runner's driver calls:  python -m gpu.tests.every_argument CUBIN

It prints what the card gave and what was expected, as JSON. The driver is chosen when a process
starts, so this is a program of its own.
"""

import json
import sys
from pathlib import Path

import numpy as np
from workloads.model import Array, Launch, Problem, Struct, Table, each, f32, f64, i8, i16, i32, u8

from ..runner.device_problem import DeviceBuild, DeviceProblem
from ..runner.driver import Driver

GRID, BLOCK = (3, 1, 2), (8, 2, 4)
# The first launch needs more shared memory than a kernel gets by default, and more than the last.
SHARED_BYTES = [100 * 2**10, 256]


def main(cubin: Path) -> None:
    block_z, _, _, thread_z, _, _ = np.indices((*GRID[::-1], *BLOCK[::-1])).reshape(6, -1)
    n = len(block_z)
    numbers, out = Array("numbers", np.arange(n + 5, dtype=i32)), Array("out", np.ones(n, i32))
    bias = Array("bias", np.array([100, 200, 300, 400], i32), variable="bias")
    offsets = Array("offsets", np.array([1000, 2000, 0, 10], i32), variable="offsets")
    count = Array("count", np.array([7], i32), variable="launches")
    weights = Struct(each(f32, [0, 0, 0, 9]), align=16)
    mixed = Struct([i8(3), f64(2), i16(-40), weights, numbers.at(5)])
    links = Table("links", Struct([numbers, offsets]))
    launches = [
        Launch("every_argument", GRID, BLOCK, [u8(1), mixed, links, i32(shared // 4 - 1), out], shared)
        for shared in SHARED_BYTES
    ]

    driver = Driver()
    problem = DeviceProblem(driver, Problem(launches, [], [bias, offsets, count]))
    # Two modules, so that the second must use its own variables, and must not see the first's results.
    builds = [DeviceBuild(problem, driver.load_module(cubin), launches) for _ in range(2)]
    found = [[data.view(i32).tolist() for data in build.results([out, count])] for build in builds]

    neighbour = np.arange(n) ^ 1
    added = 2 * (neighbour + 5) + neighbour + bias.data[thread_z] + offsets.data[block_z] + 3 - 40 + 9
    json.dump({"found": found, "expected": [(1 + 2 * added).tolist(), [7 + 2 * 11]]}, sys.stdout)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
