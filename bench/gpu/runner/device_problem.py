"""Puts a listed workload's problem on the card, and launches a build's kernels on it.

The builds share the arrays, but each module has variables of its own, and so tables of its own to
point at them. A kernel may write anything, so all memory is restored from a spare copy before a run.
"""

from collections.abc import Sequence
from ctypes import c_void_p

import numpy as np
from workloads.launch_file import dimensions
from workloads.model import Array, Data, Launch, Pointer, Problem, Struct, Table, Value

from .driver import Driver


def alignment(value: Value) -> int:
    if isinstance(value, Struct):
        return max([value.align or 1, *map(alignment, value.fields)])
    return 8 if isinstance(value, Array | Table | Pointer) else value.itemsize


def pack(value: Value, addresses: dict[str, int]) -> bytes:
    """The bytes of a value, laid out as C does."""
    if isinstance(value, Array | Table):
        value = Pointer(value, 0)
    if isinstance(value, Pointer):
        return np.uint64(addresses[value.target.name] + int(value.offset_bytes)).tobytes()
    if not isinstance(value, Struct):
        return value.tobytes()
    packed = bytearray()
    for field in value.fields:
        packed += bytes(-len(packed) % alignment(field)) + pack(field, addresses)
    return bytes(packed) + bytes(-len(packed) % alignment(value))


class DeviceProblem:
    """What the builds share. A blank array holds zeros, as it does on the emulator."""

    def __init__(self, driver: Driver, problem: Problem) -> None:
        self.driver, self.memory = driver, problem.memory()
        nowhere = {item.name: 0 for item in self.memory}
        self.sizes = {
            item.name: item.data.nbytes if isinstance(item, Array) else len(pack(item.value, nowhere))
            for item in self.memory
        }
        self.addresses = {m.name: driver.allocate(self.sizes[m.name]) for m in self.memory if not m.variable}
        self.spares = {m.name: self.spare(m.data) for m in self.memory if isinstance(m, Array)}

    def spare(self, data: Data) -> int:
        address = self.driver.allocate(data.nbytes)
        if data.nbytes:
            self.driver.upload(address, data)
        return address


class DeviceBuild:
    """One module on a problem. Each launch names its kernel by symbol."""

    def __init__(self, problem: DeviceProblem, module: c_void_p, launches: Sequence[Launch]) -> None:
        driver = self.driver = problem.driver
        self.sizes, self.addresses, self.spares = problem.sizes, dict(problem.addresses), dict(problem.spares)
        for item in problem.memory:
            if item.variable:
                self.addresses[item.name] = driver.variable(module, item.variable, self.sizes[item.name])
        for item in problem.memory:
            if isinstance(item, Table):
                self.spares[item.name] = problem.spare(
                    np.frombuffer(pack(item.value, self.addresses), np.uint8)
                )
        self.launchers = []
        for launch in launches:
            most_shared = max(int(other.shared_bytes) for other in launches if other.kernel == launch.kernel)
            kernel = driver.kernel(module, launch.kernel, most_shared)
            grid, block = dimensions(launch.grid), dimensions(launch.block)
            values = [pack(argument, self.addresses) for argument in launch.arguments]
            self.launchers.append(driver.launcher(kernel, grid, block, int(launch.shared_bytes), values))

    def reset(self) -> None:
        for name, size in self.sizes.items():
            if size:
                self.driver.copy(self.addresses[name], self.spares[name], size)

    def launch(self) -> None:
        for launcher in self.launchers:
            launcher()

    def results(self, arrays: Sequence[Array]) -> list[Data]:
        """Runs once, and gives these arrays' final bytes."""
        self.reset()
        self.launch()
        self.driver.synchronize()
        return [self.driver.download(self.addresses[array.name], array.data.nbytes) for array in arrays]
