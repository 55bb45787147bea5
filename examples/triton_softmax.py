"""triton_softmax.py FOLDER: compiles a kernel with and without Heddle, and writes PTX and cubins."""

import sys
from pathlib import Path

import heddle_triton
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit  # type: ignore[untyped-decorator]
def softmax(source: tl.tensor, result: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> None:
    offsets = tl.program_id(0) * columns + tl.arange(0, WIDTH)
    inside = tl.arange(0, WIDTH) < columns
    row = tl.load(source + offsets, mask=inside, other=float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(result + offsets, weights / tl.sum(weights), mask=inside)


def build(capability: int = 90, **options: object) -> triton.compiler.CompiledKernel:
    signature = {"source": "*fp32", "result": "*fp32", "columns": "i32", "WIDTH": "constexpr"}
    source = triton.compiler.ASTSource(softmax, signature, {"WIDTH": 4096})
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    stock = build()
    heddle_triton.enable()
    for name, kernel in [("stock", stock), ("heddle", build())]:
        (folder / f"{name}.ptx").write_text(kernel.asm["ptx"])
        (folder / f"{name}.cubin").write_bytes(kernel.asm["cubin"])
