"""Writes a problem as a launch file (docs/launch-files.md), and reads back what a run made of it."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .model import Array, Data, Launch, Output, Pointer, Shape, Struct, Table, Value

Json = dict[str, Any]


def plain(data: Data) -> Data:
    """Flat, with records as their bytes."""
    flat = np.ascontiguousarray(data).reshape(-1)
    return flat if flat.dtype.kind in "iuf" else flat.view(np.uint8)


def type_name(dtype: np.dtype[Any]) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


def value_json(value: Value) -> Json:
    if isinstance(value, Array | Table):
        return {"array": value.name}
    if isinstance(value, Pointer):
        return {"array": value.target.name, "offset": value.offset_bytes}
    if isinstance(value, Struct):
        alignment = {"align": value.align} if value.align else {}
        return {"struct": [value_json(field) for field in value.fields], **alignment}
    number = value.item()
    return {type_name(value.dtype): number if math.isfinite(number) else str(number)}


def dimensions(shape: Shape) -> list[int]:
    return [int(size) for size in np.atleast_1d(shape)]


def launch_json(launch: Launch) -> Json:
    return {
        "kernel": launch.kernel,
        "grid": dimensions(launch.grid),
        "block": dimensions(launch.block),
        "shared_bytes": int(launch.shared_bytes),
        "arguments": [value_json(argument) for argument in launch.arguments],
    }


def write_arrays(memory: Sequence[Array | Table], folder: Path) -> Json:
    """Saves the contents in `folder`. Returns the "arrays" of a launch file in that folder."""
    folder.mkdir(parents=True, exist_ok=True)
    arrays: Json = {}
    for array in memory:
        entry: Json
        if isinstance(array, Table):
            entry = {"value": value_json(array.value)}
        elif array.is_blank or not plain(array.data).view(np.uint8).any():
            data = plain(array.data)
            entry = {"type": type_name(data.dtype), "length": data.size}
            entry |= {} if array.is_blank else {"fill": "zeros"}
        else:
            entry = {"file": f"{array.name}.npy"}
            np.save(folder / entry["file"], plain(array.data))
        arrays[array.name] = entry | ({"variable": array.variable} if array.variable else {})
    return arrays


def write(path: Path, arrays: Json, launches: Sequence[Launch]) -> None:
    """Each launch names its kernel by symbol here, so each compiler's build gets its own file."""
    contents = {"format": 1, "arrays": arrays, "launches": [launch_json(launch) for launch in launches]}
    path.write_text(json.dumps(contents, indent=1))


def view(output: Output, contents: Data) -> Data:
    """What is compared, given the array's final bytes in any type."""
    data = output.array.data
    own_bytes = contents.reshape(-1).view(np.uint8)[: data.nbytes]
    return output.view(own_bytes.view(data.dtype).reshape(data.shape))


def read(output: Output, folder: Path) -> Data:
    """From the folder that `heddle run --out` wrote."""
    return view(output, np.load(folder / f"{output.array.name}.npy"))
