"""The functions of Triton's that are replaced.

Triton 3.6 has a hook for its stages, but nothing from that hook reaches its cache key. Replacing the
call of LLVM's back end also hands over Triton's own target and flags, and keeps its treatment of the PTX.
"""

import inspect
import math
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import _tuning
from ._command import Command, HeddleError, OptionValue

# The objects, names and values that `enable` has replaced.
_replaced: list[tuple[Any, str, Any]] = []


class FallbackWarning(RuntimeWarning):
    """Heddle could not compile a kernel, so Triton's own back end did."""


def enable(
    options: Mapping[str, OptionValue] | None = None,
    *,
    tune: bool = False,
    tolerance: float = 0,
    heddle: str | os.PathLike[str] | None = None,
) -> None:
    """Compile NVIDIA kernels with Heddle from now on. A later call replaces an earlier one.

    Call it before a kernel's first launch: Triton keeps what it has loaded.

    Args:
        options: Heddle's options by name, such as `{"remat-percent": 20}`.
        tune: Search for each kernel's fastest build, by timing its first call on copies of its tensors.
        tolerance: For tuning: how far two runs may differ in a floating-point tensor, as with atomics.
        heddle: The command. The default is `$HEDDLE`, or else `heddle` on `PATH`.

    Raises:
        HeddleError: The command or Triton is missing, or an option is wrong.
    """
    try:
        from triton import knobs
        from triton.backends.nvidia.compiler import CUDABackend, llvm
    except ImportError as error:
        raise HeddleError(f"heddle_triton needs Triton 3.6 with its NVIDIA back end: {error}") from None
    if not 0 <= tolerance < math.inf or (tolerance and not tune):
        raise HeddleError("tolerance is a finite number from 0 up, and needs tune=True")
    command = Command(heddle, options or {}, tune, Path(knobs.nvidia.ptxas.path).parent)
    disable()
    stock_translate, stock_hash = llvm.translate_to_asm, CUDABackend.hash

    def translate_to_asm(*arguments: Any, **keywords: Any) -> Any:
        try:
            call = inspect.signature(_translate).bind(command, tolerance, *arguments, **keywords)
        except TypeError:
            problem = "this version of Triton calls its back end in a way that heddle_triton does not know"
        else:
            try:
                return _translate(*call.args) or stock_translate(*arguments, **keywords)
            except HeddleError as error:
                problem = str(error)
        warnings.warn(f"Triton's own back end compiles this kernel: {problem}", FallbackWarning, stacklevel=2)
        return stock_translate(*arguments, **keywords)

    def backend_hash(backend: Any) -> str:
        return f"{stock_hash(backend)}-{command.identity}-{tolerance}"

    for owner, name, new in [
        (llvm, "translate_to_asm", translate_to_asm),
        (CUDABackend, "hash", backend_hash),
        *(_tuning.replacements() if tune else []),
    ]:
        _replaced.append((owner, name, getattr(owner, name)))
        setattr(owner, name, new)


def disable() -> None:
    """Go back to Triton's own back end."""
    while _replaced:
        setattr(*_replaced.pop())


def _translate(
    command: Command,
    tolerance: float,
    ir: str,
    triple: str,
    gpu: str,
    features: str,
    flags: Sequence[str],
    may_fuse: bool,
    wants_object: bool,
) -> str | None:
    """The PTX, or None if the call is for another kind of GPU."""
    if not triple.startswith("nvptx64") or wants_object:
        return None
    from triton.backends.nvidia.compiler import get_ptxas

    target = [f"--arch={gpu}"]
    # Triton names the newest version that its own LLVM knows, even for a GPU that needs a later one,
    # and mends the PTX afterwards. The GPU's lowest then serves.
    if version := re.search(r"\+ptx(\d+)(\d)", features):
        flag = f"--ptx-version={version[1]}.{version[2]}"
        target += [flag] * command.accepts(*target, flag)
    # Triton sets the first of these for its whole process.
    llvm_flags = dict.fromkeys(["nvptx-short-ptr", *flags, *["fp-contract=fast"] * may_fuse])
    ptxas = get_ptxas(int(re.sub(r"\D", "", gpu))).path
    target += [f"--llvm=-{flag}" for flag in llvm_flags]
    return _tuning.compile_as_called(ir, tolerance, lambda more: command.compile(ir, target + more, ptxas))
