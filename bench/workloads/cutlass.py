"""CUTLASS's multistage GEMMs: D = A B + C / 2, with B in columns and the rest in rows.

A kernel takes one structure, gemm::kernel::Gemm::Params, in which the host has worked out the steps
of its iterators. The figures here are those that gemm::device::Gemm passes for these two kernels.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .model import (
    NULL,
    Array,
    Launch,
    Output,
    Problem,
    Random,
    Size,
    Struct,
    Value,
    Workload,
    blank,
    blocks_for,
    each,
    f16,
    f32,
    f64,
    i32,
    i64,
    uniform,
)

# A block's tile of D is this square. A thread loads from this many rows of each tile of A and of B.
TILE, LOADS = 128, 4
ALPHA, BETA = 1, 0.5


@dataclass(frozen=True)
class Gemm:
    element: type[np.float16 | np.float32]
    threads: int
    shared_bytes: int
    tile_depth: int
    # The rows from one of a thread's loads to its next.
    load_rows: int
    # The fields of epilogue::threadblock::PredicatedTileIteratorParams, in rows of D.
    epilogue_rows: tuple[int, ...]
    tolerance: float


SIMT = Gemm(f32, 256, 32768, 8, 32, (1, 1, 8, -7, 1, 12, 32, 16), 1e-5)
TENSOR_OP = Gemm(f16, 128, 65536, 32, 8, (1, 2, -1, -1, 8, 64, 128, 16), 2e-3)


def operand(gemm: Gemm, array: Array) -> list[Value]:
    """PredicatedTileAccessIteratorParams and the TensorRef of A or B, each of which is contiguous in k."""
    k, item_bytes = array.data.shape[1], array.data.itemsize
    next_load, next_tile = gemm.load_rows * k * item_bytes, gemm.tile_depth * item_bytes
    return [*each(i64, [k, next_load, next_tile - (LOADS - 1) * next_load, next_tile]), array, i64(k)]


def result(gemm: Gemm, array: Array) -> list[Value]:
    """PredicatedTileIteratorParams and the TensorRef of C or D."""
    n = array.data.shape[1]
    return [*(i64(rows * n * array.data.itemsize) for rows in gemm.epilogue_rows), array, i64(n)]


def multiply(gemm: Gemm, size: Size, random: Random) -> Problem:
    # Only k is ragged. For rows past m or n the kernels multiply shared memory that nothing wrote, and
    # drop the products, which `heddle run --check` would report.
    m, n, k = size.pick((384, 256, 160 + gemm.tile_depth // 2), (4096, 4096, 4096), (2048, 3072, 1024))
    a = Array("a", uniform(random, (m, k), dtype=gemm.element))
    b = Array("b", uniform(random, (n, k), dtype=gemm.element))
    c, d = Array("c", uniform(random, (m, n), dtype=gemm.element)), blank("d", (m, n), gemm.element)
    grid, swizzle_log_tile = (blocks_for(m, TILE), blocks_for(n, TILE), 1), 0
    # LinearCombination::Params can also point to its factors, and the semaphore is for a split k.
    epilogue, semaphore = Struct([f32(ALPHA), f32(BETA), NULL, NULL, NULL, NULL]), NULL
    padded_k, gather_indices = blocks_for(k, gemm.tile_depth) * gemm.tile_depth, [NULL, NULL, NULL]
    parameters = [
        *each(i32, [m, n, k, *grid, swizzle_log_tile]),
        *operand(gemm, a),
        *operand(gemm, b),
        *result(gemm, c),
        *result(gemm, d),
        epilogue,
        semaphore,
        i32(padded_k),
        *gather_indices,
    ]
    launch = Launch("MmaMultistage", grid, gemm.threads, [Struct(parameters)], gemm.shared_bytes)
    output = Output(
        d,
        lambda: (ALPHA * a.data.astype(f64) @ b.data.astype(f64).T + BETA * c.data).astype(gemm.element),
        gemm.tolerance,
    )
    return Problem([launch], [output])


WORKLOADS = [
    Workload("cutlass_sgemm", "CUTLASS", "core/cutlass_sgemm_simt", partial(multiply, SIMT)),
    Workload("cutlass_hgemm", "CUTLASS", "core/cutlass_hgemm_tensorop", partial(multiply, TENSOR_OP)),
]
