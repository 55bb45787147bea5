"""Turns one compiler's build of a recipe into a function that enqueues it."""

import ctypes
from collections.abc import Callable, Iterable
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_long, c_size_t, c_uint64, c_void_p
from pathlib import Path

from .driver import Driver, GpuError
from .manifest import ELEMENT_BYTES, Argument, Array, Workload


class NamedArgument(ctypes.Structure):
    """`Argument` in cuda/job.cuh."""

    _fields_ = (("name", c_char_p), ("data", c_void_p), ("value", c_long), ("element_bytes", c_long))


def kernel_parameter(argument: Argument, address: int) -> bytes:
    if argument is None or isinstance(argument, Array):
        return bytes(c_uint64(address))
    return bytes(c_float(argument) if isinstance(argument, float) else c_int(argument))


def kernel_parameter_bytes(arguments: Iterable[Argument]) -> list[int]:
    return [len(kernel_parameter(argument, 0)) for argument in arguments]


def named_argument(name: str, argument: Argument, address: int) -> NamedArgument:
    if isinstance(argument, Array):
        return NamedArgument(name.encode(), address, argument.length, ELEMENT_BYTES[argument.element])
    return NamedArgument(name.encode(), None, argument, 0)


def load_build(
    driver: Driver, file: Path, workload: Workload, addresses: dict[str, int]
) -> Callable[[], None]:
    launch = workload.launch
    if launch is None:
        return load_library(driver, file, workload, addresses)
    kernel = driver.kernel(driver.load_module(file), launch.kernel, launch.shared_bytes)
    values = [kernel_parameter(value, addresses.get(name, 0)) for name, value in workload.arguments.items()]
    return driver.launcher(kernel, launch.grid, [launch.threads], launch.shared_bytes, values)


def load_library(
    driver: Driver, file: Path, workload: Workload, addresses: dict[str, int]
) -> Callable[[], None]:
    entry = ctypes.CDLL(str(file.resolve()))[f"workload_{workload.name}"]
    entry.argtypes = [POINTER(NamedArgument), c_long, c_void_p, POINTER(c_size_t)]
    entry.restype = c_char_p
    named = [
        named_argument(name, value, addresses.get(name, 0)) for name, value in workload.arguments.items()
    ]
    table, scratch_bytes = (NamedArgument * len(named))(*named), c_size_t(0)

    def call(scratch: int | None) -> None:
        if message := entry(table, len(named), scratch, byref(scratch_bytes)):
            raise GpuError(message.decode())

    call(None)
    # Never null, which would ask for the size again.
    scratch = driver.allocate(scratch_bytes.value)
    return lambda: call(scratch)
