"""Compiles a Triton kernel to a cubin with and without Heddle. It needs no GPU."""

import heddle_triton
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def softmax(source, result, columns, WIDTH: tl.constexpr):
    offsets = tl.program_id(0) * columns + tl.arange(0, WIDTH)
    inside = tl.arange(0, WIDTH) < columns
    row = tl.load(source + offsets, mask=inside, other=float("-inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(result + offsets, weights / tl.sum(weights), mask=inside)


def build(**options):
    signature = {"source": "*fp32", "result": "*fp32", "columns": "i32", "WIDTH": "constexpr"}
    source = triton.compiler.ASTSource(softmax, signature, {"WIDTH": 4096})
    return triton.compile(source, target=GPUTarget("cuda", 90, 32), options=options)


if __name__ == "__main__":
    stock = build()
    heddle_triton.enable()
    for name, kernel in [("stock.ptx", stock), ("heddle.ptx", build())]:
        with open(name, "w") as file:
            file.write(kernel.asm["ptx"])
        print(f"{name}: a cubin of {len(kernel.asm['cubin'])} bytes")
