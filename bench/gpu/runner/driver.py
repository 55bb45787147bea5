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
    "cuModuleGetGlobal_v2": [POINTER(c_uint64), POINTER(c_size_t), c_void_p, c_char_p],
    "cuFuncGetParamInfo": [c_void_p, c_size_t, POINTER(c_size_t), POINTER(c_size_t)],
    "cuFuncSetAttribute": [c_void_p, c_int, c_int],
    "cuLaunchKernel": [c_void_p, *[c_uint] * 7, c_void_p, POINTER(c_char_p), POINTER(c_void_p)],
    "cuEventCreate": [POINTER(c_void_p), c_uint],
    "cuEventRecord": [c_void_p, c_void_p],
    "cuEventElapsedTime_v2": [POINTER(c_float), c_void_p, c_void_p],
}
MULTIPROCESSOR_COUNT, L2_CACHE_SIZE, COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR = 16, 38, 75, 76
MAX_DYNAMIC_SHARED_SIZE_BYTES = 8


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
        self.call("cuMemAlloc_v2", byref(address), max(size, 1))
        return address.value

    def upload(self, address: int, data: NDArray[Any]) -> None:
        data = np.ascontiguousarray(data)
        self.call("cuMemcpyHtoD_v2", address, data.ctypes.data, data.nbytes)

    def download(self, address: int, size: int) -> NDArray[np.uint8]:
        data = np.empty(size, np.uint8)
        self.call("cuMemcpyDtoH_v2", data.ctypes.data, address, size)
        return data

    def copy(self, destination: int, source: int, size: int) -> None:
        self.call("cuMemcpyDtoDAsync_v2", destination, source, size, None)

    def fill(self, address: int, byte: int, size: int) -> None:
        self.call("cuMemsetD8Async", address, byte, size, None)

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", None)

    def between_events(self, work: Callable[[], None]) -> tuple[c_void_p, c_void_p]:
        start, stop = c_void_p(), c_void_p()
        self.call("cuEventCreate", byref(start), 0)
        self.call("cuEventCreate", byref(stop), 0)
        self.call("cuEventRecord", start, None)
        work()
        self.call("cuEventRecord", stop, None)
        return start, stop

    def milliseconds(self, start: c_void_p, stop: c_void_p) -> float:
        elapsed = c_float()
        self.call("cuEventElapsedTime_v2", byref(elapsed), start, stop)
        return elapsed.value

    def load_module(self, cubin: Path) -> c_void_p:
        module = c_void_p()
        self.images.append(cubin.read_bytes())
        self.call("cuModuleLoadData", byref(module), self.images[-1])
        return module

    def variable(self, module: c_void_p, name: str, size: int) -> int:
        """The address of a __device__ or __constant__ variable, which must hold `size` bytes."""
        address, capacity = c_uint64(), c_size_t()
        self.call("cuModuleGetGlobal_v2", byref(address), byref(capacity), module, name.encode())
        if capacity.value < size:
            raise GpuError(f"the variable {name} holds {capacity.value} bytes, not {size}")
        return address.value

    def kernel(self, module: c_void_p, name: str, shared_bytes: int = 0) -> c_void_p:
        """`shared_bytes` is the most dynamic shared memory that any launch of it will ask for."""
        kernel = c_void_p()
        self.call("cuModuleGetFunction", byref(kernel), module, name.encode())
        if shared_bytes:
            # Without this a launch is refused more than 48 KiB, static shared memory included.
            self.call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes)
        return kernel

    def parameter_bytes(self, kernel: c_void_p) -> list[int]:
        sizes: list[int] = []
        offset, size = c_size_t(), c_size_t()
        # An error, which does not stick, is the only sign that there are no more.
        while not self.library.cuFuncGetParamInfo(kernel, len(sizes), byref(offset), byref(size)):
            sizes.append(size.value)
        return sizes

    def launcher(
        self,
        kernel: c_void_p,
        grid: Sequence[int],
        block: Sequence[int],
        shared: int,
        values: Sequence[bytes],
    ) -> Callable[[], None]:
        """`values` holds each parameter's bytes. The driver sizes the stack to the kernel by itself."""
        declared, passed = self.parameter_bytes(kernel), [len(value) for value in values]
        if declared != passed:
            raise GpuError(f"the kernel takes parameters of {declared} bytes, but would be given {passed}")
        # This array keeps the strings that it points to alive.
        pointers = (c_char_p * len(values))(*values)
        shape = [*[*grid, 1, 1][:3], *[*block, 1, 1][:3]]
        return lambda: self.call("cuLaunchKernel", kernel, *shape, shared, None, pointers, None)
