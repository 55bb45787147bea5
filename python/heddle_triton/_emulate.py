"""Runs a Triton kernel in the emulator."""

from collections.abc import Sequence
from typing import Any

from heddle_ptx import Counts, run

from ._launch import THREADS_OF_WARP


def emulate(kernel: Any, grid: Sequence[int], /, *arguments: Any, **keywords: Any) -> Counts:
    """Do what `kernel[grid](*arguments, **keywords)` does, on NumPy arrays and with no GPU.

    The kernel is compiled for sm_80, whose instructions the emulator has: by Heddle if that is enabled,
    and else by Triton's own back end. The rest is as for `heddle_ptx.run`.
    """
    import numpy as np
    import triton
    from triton.backends.compiler import GPUTarget

    given = {name: keywords.pop(name) for name in kernel.arg_names if name in keywords}
    bound = kernel.signature.bind(*arguments, **given)
    bound.apply_defaults()
    signature, constants, values = {}, {}, []
    for parameter, (name, value) in zip(kernel.params, bound.arguments.items(), strict=True):
        if parameter.is_constexpr or value is None:
            signature[name], constants[name] = "constexpr", value
            continue
        if type(value) is int:
            value = np.int32(value) if -(2**31) <= value < 2**31 else np.int64(value)
        elif type(value) in (float, bool):
            value = np.float32(value) if type(value) is float else np.bool_(value)
        if not isinstance(value, np.ndarray | np.generic):
            raise TypeError(
                f"{name} is a {type(value).__name__}, and neither a number nor an array of NumPy's"
            )
        kind = value.dtype.kind
        element = "u1" if kind == "b" else f"{kind.replace('f', 'fp')}{8 * value.dtype.itemsize}"
        signature[name] = "*" * isinstance(value, np.ndarray) + element
        values.append(value)
    source = triton.compiler.ASTSource(kernel, signature, constants)
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, THREADS_OF_WARP), options=keywords)
    block = [THREADS_OF_WARP * compiled.metadata.num_warps]
    # Triton appends two pointers to scratch memory.
    launch = compiled.asm["ptx"], compiled.name, grid, block
    return run(*launch, *values, None, None, shared_bytes=compiled.metadata.shared)
