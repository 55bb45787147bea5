"""The few calls of the CUDA driver API that the runner makes, all on the default stream."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# From cuda.h, under the names that its macros give them.
SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorString": [c_int, POINTER(c_char_p)],
    "cuDriverGetVersion": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetName": [c_char_p, c_int, c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxSetCurrent": [c_void_p],
    "cuStreamSynchronize": [c_void_p],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemcpyDtoDAsync_v2": [c_uint64, c_uint64, c_size_t, c_void_p],
    "cuMemsetD8Async": [c_uint64, c_ubyte, c_size_t, c_void_p],
    "cuModuleLoadData": [POINTER(c_void_p), c_char_p],
    "cuModuleGetFunction": [POINTER(c_void_p), c_void_p, c_char_p],
    "cuFuncSetAttribute": [c_void_p, c_int, c_int],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_void_p), POINTER(c_void_p)],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventElapsedTime_v2": [POINTER(c_float), c_void_p, c_void_p],
}
MULTIPROCESSOR_COUNT, L2_CACHE_SIZE, COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 16, 38, 75, 76
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8

Parameter = c_uint64 | c_int | c_float


class GpuError(Exception):
    """The driver is missing, or a call failed."""


@dataclass(frozen=True)
class Card:
    name: str
    sm: int
    multiprocessors: int
    l2_bytes: int
    cuda_version: str


class Driver:
    """The first GPU's primary context, which the CUDA runtime in the workloads' libraries shares.

    Nothing is freed: each workload has a process of its own.
    """

    def __init__(self) -> None:
        try:
            self.library = ctypes.CDLL("libcuda.so.1")
            for name, parameters in SIGNATURES.items():
                getattr(self.library, name).argtypes = parameters
        except (OSError, AttributeError) as error:
            raise GpuError(f"no NVIDIA driver for CUDA 13 was found: {error}") from error
        self.device, context = c_int(), c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self.device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), self.device)
        self.call("cuCtxSetCurrent", context)
        # The driver may read a module's image only when a kernel is first used.
        self.images: list[bytes] = []

    def call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, name)(*arguments):
            text = c_char_p()
            self.library.cuGetErrorString(status, byref(text))
            raise GpuError(f"{name}: {(text.value or b'unknown error').decode()} ({status})")

    def attribute(self, which: int) -> int:
        value = c_int()
        self.call("cuDeviceGetAttribute", byref(value), which, self.device)
        return value.value

    def card(self) -> Card:
        name, version = ctypes.create_string_buffer(256), c_int()
        self.call("cuDeviceGetName", name, len(name), self.device)
        self.call("cuDriverGetVersion", byref(version))
        return Card(
            name.value.decode(),
            10 * self.attribute(COMPUTE_CAPABILITY_MAJOR) + self.attribute(COMPUTE_CAPABILITY_MINOR),
            self.attribute(MULTIPROCESSOR_COUNT),
            self.attribute(L2_CACHE_SIZE),
            f"{version.value // 1000}.{version.value % 1000 // 10}",
        )

    def allocate(self, size: int) -> int:
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), size)
        return address.value

    def upload(self, address: int, data: NDArray[Any]) -> None:
        self.call("cuMemcpyHtoD_v2", address, data.ctypes.data, data.nbytes)

    def download(self, address: int, size: int) -> NDArray[np.uint8]:
        data = np.empty(size, np.uint8)
        self.call("cuMemcpyDtoH_v2", data.ctypes.data, address, size)
        return data

    def copy(self, destination: int, source: int, size: int) -> None:
        self.call("cuMemcpyDtoDAsync_v2", destination, source, size, None)

    def fill(self, address: int, byte: int, size: int) -> None:
        self.call("cuMemsetD8Async", address, byte, size, None)

    def l2_evictor(self) -> Callable[[], None]:
        """A function that pushes everything out of the L2 cache, by writing several times its size."""
        size = 4 * self.attribute(L2_CACHE_SIZE)
        address = self.allocate(size)
        return lambda: self.fill(address, 0, size)

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", None)

    def record_event(self) -> c_void_p:
        event = c_void_p()
        self.call("cuEventCreate", byref(event), 0)
        self.call("cuEventRecord", event, None)
        return event

    def milliseconds(self, start: c_void_p, stop: c_void_p) -> float:
        elapsed = c_float()
        self.call("cuEventElapsedTime_v2", byref(elapsed), start, stop)
        return elapsed.value

    def load_kernel(self, cubin: Path, name: str, shared_bytes: int) -> c_void_p:
        module, kernel = c_void_p(), c_void_p()
        self.images.append(cubin.read_bytes())
        self.call("cuModuleLoadData", byref(module), self.images[-1])
        self.call("cuModuleGetFunction", byref(kernel), module, name.encode())
        if shared_bytes:
            # Without this a launch is refused more than 48 KiB.
            self.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        return kernel

    def launcher(
        self, kernel: c_void_p, grid: Sequence[int], threads: int, shared: int, values: Sequence[Parameter]
    ) -> Callable[[], None]:
        def launch() -> None:
            # The last slot stays null, so that a stand-in for the driver can count the others.
            pointers = (c_void_p * (len(values) + 1))(*map(ctypes.addressof, values))
            self.call("cuLaunchKernel", kernel, *grid, threads, 1, 1, shared, None, pointers, None)

        return launch
