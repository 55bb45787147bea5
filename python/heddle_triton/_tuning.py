"""Follows a kernel's call down to its compilation, so that tuning can run the kernel as it was called."""

import logging
import tempfile
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from heddle_ptx import HeddleError

from . import _launch

_call: ContextVar[_launch.Call | None] = ContextVar("heddle_triton_call", default=None)


def replacements() -> list[tuple[Any, str, Any]]:
    """Objects of Triton's, names, and the functions to put there."""
    from triton.backends.nvidia.compiler import CUDABackend
    from triton.runtime.jit import JITFunction

    stock_run, stock_pack, stock_make_ptx = JITFunction.run, JITFunction._pack_args, CUDABackend.make_ptx

    def run(function: Any, *arguments: Any, grid: Any, warmup: bool, **keywords: Any) -> Any:
        token = _call.set(None if warmup else _launch.Call(grid))
        try:
            return stock_run(function, *arguments, grid=grid, warmup=warmup, **keywords)
        finally:
            _call.reset(token)

    def pack_arguments(function: Any, backend: Any, keywords: Any, bound: Any, *rest: Any) -> Any:
        packed = stock_pack(function, backend, keywords, bound, *rest)
        if call := _call.get():
            call.arguments, call.signature = bound, packed[1]
        return packed

    def make_ptx(backend: Any, source: str, metadata: Any, *rest: Any) -> Any:
        if call := _call.get():
            call.metadata = metadata
        return stock_make_ptx(backend, source, metadata, *rest)

    return [
        (JITFunction, "run", run),
        (JITFunction, "_pack_args", pack_arguments),
        (CUDABackend, "make_ptx", make_ptx),
    ]


def compile_as_called(ir: str, tolerance: float, compile_with: Callable[[list[str]], str]) -> str:
    """Gives `compile_with` the flags for the launch, if a call is under way and can be repeated."""
    if call := _call.get():
        try:
            with tempfile.TemporaryDirectory(prefix="heddle-") as folder:
                return compile_with([f"--launch={_launch.write(call, ir, tolerance, Path(folder))}"])
        except (_launch.UnsupportedError, HeddleError, OSError) as error:
            message = "a kernel is tuned by its static cost, since its call cannot be repeated: %s"
            logging.getLogger("heddle_triton").warning(message, error)
    return compile_with([])
