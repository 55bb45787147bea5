"""Writes a call as a launch file, has `heddle run` execute it, and copies the results back."""

import json
import math
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from . import _program

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Argument: TypeAlias = "NDArray[Any] | np.generic | int | float | None"


class Counts(TypedDict):
    """Some of what `heddle run --json` says of a launch. The estimate needs ptxas."""

    warp_instructions: int
    global_sectors: int
    local_sectors: int
    bank_conflicts: int
    estimated_cycles: float | None


def run(
    code: str | os.PathLike[str],
    kernel: str,
    grid: Sequence[int],
    block: Sequence[int],
    /,
    *arguments: Argument,
    shared_bytes: int = 0,
    check: bool = True,
    flags: Sequence[str] = (),
) -> Counts:
    """Launch a kernel. The arrays are changed in place, and only if it succeeds.

    Args:
        code: A file of CUDA source, IR or PTX; or, in a string of several lines, IR or PTX itself.
        kernel: Its symbol, or its name in C++.
        arguments: Contiguous arrays, NumPy's scalars, and None for a null pointer.
            An `int` or a `float` has 32 bits.
        shared_bytes: Dynamic shared memory.
        check: Also look for races on shared memory, and for reads of what nothing wrote.
        flags: More flags for `heddle run`, such as `["-DTILE=32"]`.

    Raises:
        HeddleError: The kernel cannot be compiled or launched, or it faults.
    """
    import numpy as np

    owners = _owners([argument for argument in arguments if isinstance(argument, np.ndarray)])
    names = {id(owner): f"array{number}" for number, owner in enumerate(owners.values())}
    memory = {names[id(owner)]: owner.ravel("K").view(np.uint8) for owner in owners.values()}

    def describe(argument: Argument) -> dict[str, Any]:
        if isinstance(argument, np.ndarray):
            owner = owners[id(argument)]
            return {"array": names[id(owner)], "offset": argument.ctypes.data - owner.ctypes.data}
        return {"u64": 0} if argument is None else _number(argument)

    launch = {
        "kernel": kernel,
        "grid": [*map(int, grid)],
        "block": [*map(int, block)],
        "shared_bytes": shared_bytes,
    }
    launch["arguments"] = [describe(argument) for argument in arguments]
    with tempfile.TemporaryDirectory(prefix="heddle-") as temporary:
        folder = Path(temporary)
        for name, data in memory.items():
            np.save(folder / f"{name}.npy", data)
        arrays = {name: {"file": f"{name}.npy"} for name in memory}
        (folder / "launch.json").write_text(json.dumps({"format": 1, "arrays": arrays, "launches": [launch]}))
        text = code if isinstance(code, str) and "\n" in code else ""
        command = ["run", "--json", f"--launch={folder / 'launch.json'}", f"--out={folder / 'out'}", *flags]
        command += [*["--check"] * check, "--", "-" if text else os.fspath(code)]
        done = _program.call(_program.find(), command, text)
        sys.stderr.write(done.stderr)
        for name, data in memory.items():
            if data.flags.writeable:
                data[:] = np.load(folder / "out" / f"{name}.npy")
    counts: Counts = json.loads(done.stdout)["launches"][0]
    return counts


def _owners(arrays: list["NDArray[Any]"]) -> dict[int, "NDArray[Any]"]:
    """By each array's id, the one whose memory is copied. Views that overlap share theirs, as on a GPU."""
    import numpy as np

    def owner(array: "NDArray[Any]") -> "NDArray[Any]":
        is_shared = sum(np.may_share_memory(array, other) for other in arrays) > 1
        while is_shared and isinstance(array.base, np.ndarray):
            array = array.base
        return array

    if not all(array.flags.forc and owner(array).flags.forc and array.dtype.isnative for array in arrays):
        raise ValueError("every array must be contiguous, and in this machine's byte order")
    return {id(array): owner(array) for array in arrays}


def _number(number: "np.generic | int | float") -> dict[str, Any]:
    import numpy as np

    if isinstance(number, bool | np.bool_):
        return {"u8": int(number)}
    if isinstance(number, int | np.integer):
        return {
            f"{number.dtype.kind}{8 * number.itemsize}" if isinstance(number, np.integer) else "i32": int(
                number
            )
        }
    if isinstance(number, float | np.floating):
        kind = f"f{8 * number.itemsize}" if isinstance(number, np.floating) else "f32"
        return {kind: float(number) if math.isfinite(number) else str(float(number))}
    raise TypeError(f"a {type(number).__name__} is neither a number nor an array of NumPy's")
