"""Two Triton kernels of Liger, shaped as in training an 8-billion-parameter Llama.

The grids are those of liger_kernel/ops/. The warps and the compiled-in options are in
bench/recipes/core/kernels.toml.
"""

import numpy as np

from .model import (
    NULL,
    Array,
    Data,
    Launch,
    Output,
    Problem,
    Random,
    Size,
    Value,
    Workload,
    blank,
    blocks_for,
    each,
    f32,
    f64,
    from_bf16,
    i32,
    i64,
    to_bf16,
    uniform,
    zeros,
)

# One unit in the last place of a bf16, at most.
BF16_STEP = 2**-7


def random_bf16(name: str, random: Random, shape: tuple[int, ...], low: float = -1, high: float = 1) -> Array:
    return Array(name, to_bf16(uniform(random, shape, low, high)))


def widen(array: Array) -> Data:
    return from_bf16(array.data).astype(f64)


def rms_norm_backward(size: Size, random: Random) -> Problem:
    """One block for each SM takes a run of rows, and leaves its share of the weights' gradient."""
    rows, width, blocks = size.pick((46, 4096, 6), (16384, 4096, 132), (4096, 4096, 132))
    rows_per_block = blocks_for(rows, blocks)
    dy, x = random_bf16("dy", random, (rows, width)), random_bf16("x", random, (rows, width))
    weights = random_bf16("weights", random, (width,), 0.5, 1.5)
    inverse_rms = Array("inverse_rms", 1 / np.sqrt(np.square(from_bf16(x.data)).mean(1) + f32(1e-6)))
    dx, dw = blank("dx", (rows, width), np.uint16), blank("dw", (blocks, width))
    stride, offset = i32(width), f32(0)
    arguments: list[Value] = [dy, stride, dx, stride, x, stride, weights, i32(1), inverse_rms, dw, stride]
    arguments += [i32(rows), i32(width), offset, i32(rows_per_block)]

    def expected_dx() -> Data:
        scale, weighted = inverse_rms.data[:, None], widen(dy) * widen(weights)
        gradient = scale * (weighted - scale**2 * (weighted * widen(x)).mean(1, keepdims=True) * widen(x))
        return from_bf16(to_bf16(gradient))

    def expected_dw() -> Data:
        # As Llama does, the kernel rounds the normalised input, and its product, to bf16.
        normalised = from_bf16(to_bf16(from_bf16(x.data) * inverse_rms.data[:, None]))
        products = from_bf16(to_bf16(from_bf16(dy.data) * normalised))
        return np.add.reduceat(products, np.arange(0, rows, rows_per_block))

    outputs = [Output(dx, expected_dx, BF16_STEP, view=from_bf16), Output(dw, expected_dw, 1e-5)]
    return Problem([Launch("_rms_norm_backward_kernel", blocks, 256, arguments)], outputs)


def cross_entropy(size: Size, random: Random) -> Problem:
    """A block turns one token's capped logits into their gradient, in place. Some tokens are ignored."""
    rows, vocabulary = size.pick((6, 50304), (1024, 128256), (1024, 50304))
    cap, smoothing, ignored = 30, 0.1, -100
    logits, losses = random_bf16("logits", random, (rows, vocabulary), -8, 8), zeros("losses", rows)
    targets = Array("targets", random.integers(0, vocabulary, rows, i64))
    targets.data[2::16] = ignored
    kept = np.flatnonzero(targets.data != ignored)
    # The null pointers and zeros are for class weights and statistics, which are compiled out.
    arguments: list[Value] = [
        logits,
        i32(vocabulary),
        targets,
        NULL,
        losses,
        NULL,
        NULL,
        i32(0),
        NULL,
        i32(0),
    ]
    arguments += [*each(i32, [vocabulary, len(kept)]), f32(0), f32(0), i32(ignored), f32(cap)]

    def expected() -> tuple[Data, Data]:
        squashed = np.tanh(widen(logits) / cap)
        log_softmax = cap * squashed - np.log(np.exp(cap * squashed).sum(1, keepdims=True))
        wanted = np.zeros(log_softmax.shape)
        wanted[kept] = smoothing / vocabulary
        wanted[kept, targets.data[kept]] += 1 - smoothing
        gradient = (np.exp(log_softmax) * wanted.sum(1, keepdims=True) - wanted) * (1 - squashed**2)
        loss = -(wanted * log_softmax).sum(1)
        return from_bf16(to_bf16(gradient / len(kept))), (loss / len(kept)).astype(f32)

    outputs = [
        Output(logits, lambda: expected()[0], BF16_STEP, view=from_bf16),
        Output(losses, lambda: expected()[1], 1e-5),
    ]
    return Problem([Launch("liger_cross_entropy_kernel", rows, 1024, arguments)], outputs)


WORKLOADS = [
    Workload("triton_rmsnorm_bwd", "Liger", "core/triton_rmsnorm_bwd", rms_norm_backward),
    Workload("triton_cross_entropy", "Liger", "core/triton_cross_entropy", cross_entropy),
]
