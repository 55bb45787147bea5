"""Random inputs, and the decoding of device bytes. NumPy has no bf16, so it is kept as its bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .manifest import Array, Element

# Repeated, this byte is a NaN in every floating-point type, and no correct integer output holds it.
POISON = 0xFF
MEAN_RUN_LENGTH = 8
STORAGE: dict[Element, str] = {
    "i32": "i4", "u32": "u4", "i64": "i8", "fp16": "f2", "bf16": "u2", "fp32": "f4", "fp64": "f8",
}  # fmt: skip


def is_float(element: Element) -> bool:
    return element not in ("i32", "u32", "i64")


def encode(values: NDArray[Any], element: Element) -> NDArray[Any]:
    if element == "bf16":
        return (values.astype(np.float32, copy=False).view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(STORAGE[element], copy=False)


def decode(data: NDArray[Any], element: Element) -> NDArray[Any]:
    stored = data.view(STORAGE[element])
    return (stored.astype(np.uint32) << 16).view(np.float32) if element == "bf16" else stored


def bits(data: NDArray[Any], element: Element) -> NDArray[Any]:
    return data.view(f"u{np.dtype(STORAGE[element]).itemsize}")


def random_contents(array: Array, random: np.random.Generator) -> NDArray[Any]:
    values: NDArray[Any]
    if array.fill in ("whole", "runs") or not is_float(array.element):
        values = random.integers(int(array.low), int(array.high), array.length)
    else:
        values = random.random(array.length, np.float64 if array.element == "fp64" else np.float32)
        values *= array.high - array.low
        values += array.low
    if array.fill == "sorted":
        values.sort()
    if array.fill == "runs":
        values = repeat_in_runs(values, random)
    return encode(values, array.element)


def repeat_in_runs(values: NDArray[Any], random: np.random.Generator) -> NDArray[Any]:
    starts_run = random.integers(0, MEAN_RUN_LENGTH, len(values), np.uint8) == 0
    starts_run[0] = False
    return np.take(values, np.cumsum(starts_run))
