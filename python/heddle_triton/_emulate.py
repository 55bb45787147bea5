"""Runs a Triton kernel in the emulator. Triton's own binder types and specialises the arguments."""

import ctypes
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from heddle_ptx import Counts, run

from . import _launch

Grid = Sequence[int] | Callable[[dict[str, Any]], Sequence[int]]


def emulate(kernel: Any, grid: Grid, /, *arguments: Any, **keywords: Any) -> Counts:
    """Do what `kernel[grid](*arguments, **keywords)` does, with no GPU.

    Tensors are NumPy's arrays, or PyTorch's on the CPU. An autotuner's first configuration is taken,
    except for what the keywords set. The kernel is compiled for sm_80, whose instructions the emulator has:
    by Heddle if that is enabled, and else by Triton's own back end. The rest is as for `heddle_ptx.run`.
    """
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import create_function_from_signature

    kernel, keywords = _undecorated(kernel, arguments, keywords)
    keywords.setdefault("debug", bool(kernel.debug or triton.knobs.runtime.debug))
    target = GPUTarget("cuda", 80, _launch.THREADS_OF_WARP)
    backend = triton.compiler.make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, *rest = bind(*_for_triton(arguments), **{name: _for_triton(v) for name, v in keywords.items()})
    options, signature, constants, attributes = kernel._pack_args(backend, keywords, bound, *rest)
    values = [
        _for_emulator(name, kind, value)
        for name, kinds in signature.items()
        for kind, value in _launch.leaves(kinds, bound[name])
    ]
    source = triton.compiler.ASTSource(kernel, signature, constants, attributes)
    compiled = triton.compile(source, target=target, options=vars(options))
    sizes = grid(bound | _by_name(kernel, arguments, keywords)) if callable(grid) else grid
    if isinstance(sizes, int):
        raise TypeError(f"a grid is a tuple, such as ({sizes},)")
    if not math.prod(sizes):
        return Counts(
            warp_instructions=0, global_sectors=0, local_sectors=0, bank_conflicts=0, estimated_cycles=0
        )
    block = [_launch.THREADS_OF_WARP * compiled.metadata.num_warps]
    # Triton appends two pointers to scratch memory.
    launch = compiled.asm["ptx"], compiled.name, sizes, block
    # The further checks are of shared memory, which Triton manages itself.
    return run(*launch, *values, None, None, shared_bytes=compiled.metadata.shared, check=False)


def _by_name(kernel: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(kernel.arg_names, arguments, strict=False)) | keywords


def _undecorated(
    kernel: Any, arguments: Sequence[Any], keywords: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """The function inside `triton.autotune` and `triton.heuristics`, and the keywords that they give it."""
    from triton.runtime import Autotuner, Heuristics, JITFunction

    while not isinstance(kernel, JITFunction):
        if isinstance(kernel, Autotuner):
            keywords = kernel.configs[0].all_kwargs() | keywords
            if kernel.configs[0].pre_hook:
                kernel.configs[0].pre_hook(_by_name(kernel, arguments, keywords))
        elif isinstance(kernel, Heuristics):
            for name, heuristic in kernel.values.items():
                keywords[name] = heuristic(_by_name(kernel, arguments, keywords))
        else:
            raise TypeError(f"a {type(kernel).__name__} is no compiled kernel; is TRITON_INTERPRET set?")
        kernel = kernel.fn
    return kernel, keywords


@dataclass
class _Tensor:
    """As much of a tensor as Triton asks for. `memory` is the bytes from its first element to its last."""

    dtype: Any
    memory: Any

    def data_ptr(self) -> int:
        return int(self.memory.ctypes.data)


def _for_triton(value: Any) -> Any:
    import numpy as np

    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)([*map(_for_triton, value)])
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        if not value.dtype.isnative or min(value.strides, default=0) < 0:
            raise ValueError("an array must have no negative stride, and be in this machine's byte order")
        memory = _bytes(value.ctypes.data, value.shape, value.strides, value.itemsize)
        memory.flags.writeable = value.flags.writeable
        return _Tensor(value.dtype, memory)
    if hasattr(value, "untyped_storage"):
        if value.device.type != "cpu":
            raise ValueError(f"a tensor must be on the CPU, and one is on {value.device}")
        strides = [stride * value.element_size() for stride in value.stride()]
        return _Tensor(value.dtype, _bytes(value.data_ptr(), value.shape, strides, value.element_size()))
    return value


def _bytes(address: int, shape: Sequence[int], strides: Sequence[int], element: int) -> Any:
    import numpy as np

    last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    span = ctypes.c_uint8 * (last + element if all(shape) else 0)
    return np.ctypeslib.as_array(span.from_address(address))


def _for_emulator(name: str, kind: str, value: Any) -> Any:
    import numpy as np

    if isinstance(value, _Tensor):
        return value.memory
    number = _launch.NUMBERS.get(kind, "")
    if not number.startswith(("i", "u", "f")):
        raise TypeError(f"{name} is a {kind}, which the emulator cannot be given")
    return np.dtype(f"{number[0]}{int(number[1:]) // 8}").type(value)
