"""Prints, as JSON, the bytes that each Triton workload's first and last programs read and write.

Triton's interpreter runs the programs at full size, with memory replaced by a recorder. Triton must
be told to interpret before it is imported, so this is a program of its own.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from corpus import load_triton_kernel

from ..recipes import TritonRecipe, recipes
from ..runner.manifest import Array

# Arrays lie this far apart, each in the middle of its span, so an address tells which one was meant.
SPAN = 2**40


def start_interpreter() -> None:
    os.environ["TRITON_INTERPRET"] = "1"
    from triton.runtime import interpreter

    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_for_new_numpy(tensor: Any, scope: Any) -> None:
        """Triton takes a loop's bound with int(array), which NumPy 2.4 refuses."""
        patch_tensor(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: self.handle.data.item())

    def convert_to_zeros(data: Any, _source: Any, target: Any, _rounding: Any) -> Any:
        """Triton converts bf16 slowly, and no address depends on a float."""
        return np.zeros(data.shape, f"u{target.primitive_bitwidth // 8}")

    interpreter._patch_lang_tensor = patch_tensor_for_new_numpy
    interpreter._convert_float = convert_to_zeros


def footprint(recipe: TritonRecipe, scratch: Path) -> dict[str, dict[str, list[int]]]:
    import triton.language as tl
    from triton.runtime import interpreter

    names = list(recipe.arguments)
    reached: dict[str, dict[str, list[int]]] = {"read": {}, "written": {}}

    def record(kind: str, pointers: Any, mask: Any) -> None:
        addresses = pointers.data[np.broadcast_to(mask.data, pointers.data.shape).astype(bool)]
        if addresses.size:
            index = int(addresses[0]) // SPAN
            base, size = index * SPAN + SPAN // 2, pointers.get_element_ty().primitive_bitwidth // 8
            ends = [int(addresses.min()) - base, int(addresses.max()) - base + size]
            ends += reached[kind].get(names[index], [])
            reached[kind][names[index]] = [min(ends), max(ends)]

    def load(pointers: Any, mask: Any, *_: object) -> Any:
        record("read", pointers, mask)
        element = pointers.get_element_ty()
        return interpreter.TensorHandle(
            np.zeros(pointers.data.shape, interpreter._get_np_dtype(element)), element
        )

    def tensor(value: object, storage: type, kind: str) -> Any:
        element = tl.str_to_ty(kind, None)
        return tl.tensor(interpreter.TensorHandle(np.array([value], storage), element), element)

    def value_of(name: str, is_constant: bool) -> Any:
        argument = recipe.arguments.get(name)
        if is_constant:
            return recipe.constants.get(name, False)
        if isinstance(argument, Array):
            return tensor(names.index(name) * SPAN + SPAN // 2, np.uint64, f"*{argument.element}")
        if isinstance(argument, float):
            return tensor(argument, np.float32, "fp32")
        return None if argument is None else tensor(argument, np.int32, "i32")

    builder = interpreter.interpreter_builder
    builder.create_masked_load = load
    builder.create_masked_store = lambda pointers, _value, mask, *_: record("written", pointers, mask)
    kernel = load_triton_kernel(recipe.file, recipe.function, scratch)
    # The interpreter lacks libdevice. No address depends on these.
    kernel.fn.__globals__.update(rsqrt=lambda x: x, tanh=lambda x: x)
    function = kernel.rewrite()
    interpreter._patch_lang(function)
    hints = kernel.fn.__annotations__
    arguments = {name: value_of(name, "constexpr" in str(hints.get(name))) for name in kernel.arg_names}
    builder.set_grid_dim(*recipe.grid)
    for program in ([0, 0, 0], [size - 1 for size in recipe.grid]):
        builder.set_grid_idx(*program)
        with np.errstate(all="ignore"):
            function(**arguments)
    return reached


if __name__ == "__main__":
    start_interpreter()
    with tempfile.TemporaryDirectory() as folder:
        footprints = {
            name: footprint(recipe, Path(folder, f"{name}.py"))
            for name, recipe in recipes(is_small=False).items()
            if isinstance(recipe, TritonRecipe)
        }
    json.dump(footprints, sys.stdout)
