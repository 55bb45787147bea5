"""llama.cpp's matrix products and attention, shaped as in Llama 3 8B.

The launches follow the host code in ggml/src/ggml-cuda, for an H100.
"""

from functools import partial

import numpy as np

from . import ggml_formats as formats
from .ggml_formats import IQ2_XS, NO_DIVISOR, Q4_0, Q4_K, Q6_K, Format, activations, divisor
from .model import (
    NULL,
    Array,
    Data,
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
    u32,
    uniform,
)

WIDTH, FEED_FORWARD, HEAD = 4096, 14336, 128
MULTIPROCESSORS = 132
GGML_TYPE_F16 = 1
# The kernels round sums of activations, and products of scales, to f16.
F16_ROUNDING = 4e-3


def matrix_times_vectors(
    weights: Format, tokens: int, shape: tuple[int, int], size: Size, random: Random
) -> Problem:
    """Generating `tokens` tokens at once. From `calc_launch_params` in mmvq.cu."""
    rows, columns = size.pick(192, shape[0], shape[0] * 5 // 8), shape[1]
    values = activations(random, (tokens, columns))
    x, y = Array("x", weights.random(random, (rows, columns))), Array("y", formats.quantize_q8_1(values))
    result = blank("result", (tokens, rows))
    no_fusion = Struct([*[NULL] * 5, i32(0), f32(0)])
    whole = [divisor(1), *each(u32, [x.data.size, y.data.size, result.data.size])]
    launch = Launch(
        f"mul_mat_vec_q<(ggml_type){weights.ggml_type}, {tokens},",
        grid=rows if tokens == 1 else rows // 2,
        block=(32, 4),
        arguments=[
            x, y, NULL, no_fusion, result, u32(columns), NO_DIVISOR,
            *each(u32, [x.data.shape[1], y.data.shape[1], rows]), *whole, *whole, u32(0),
        ],
    )  # fmt: skip
    reference = (lambda: values @ weights.decode(x.data).T) if weights.decode_blocks else None
    return Problem([launch], [Output(result, reference, F16_ROUNDING)])


def matrix_times_matrix(size: Size, random: Random) -> Problem:
    """A batch of up to 32 tokens, by stream-k and its fix-up. From `launch_mul_mat_q` in mmq.cuh."""
    rows, columns, tokens = size.pick(1152, FEED_FORWARD, 11008), WIDTH, size.pick(29, 32, 27)
    tile_rows, tile_tokens = 128, 32
    values = activations(random, (tokens, columns))
    tiled = formats.for_mmq(formats.quantize_q8_1(values)).reshape(-1)
    # The kernel reads a whole tile past the last token, and mmq.cu allocates for that.
    y = Array("y", np.concatenate([tiled, np.zeros(tile_tokens, tiled.dtype)]))
    x, result = Array("x", Q4_K.random(random, (rows, columns))), blank("result", (tokens, rows))
    partial_tiles = blank("partial_tiles", (MULTIPROCESSORS, tile_tokens, tile_rows))
    one, row_blocks = divisor(1), x.data.shape[1]
    whole = [one, one, *each(i32, [x.data.size, tiled.nbytes // 4, result.data.size])]
    # An index for each token, 76 words for each row, and the tokens' blocks, padded.
    shared_bytes = (
        4 * tile_tokens + 4 * 76 * tile_rows + 1024 * blocks_for(tiled.itemsize * tile_tokens, 1024)
    )
    product = Launch(
        "mul_mat_q",
        grid=MULTIPROCESSORS,
        block=(32, 8),
        arguments=[
            x, y, NULL, NULL, result, partial_tiles, NULL, divisor(row_blocks),
            *each(i32, [rows, tokens, row_blocks, tokens, rows]), *whole, *whole, one,
        ],
        shared_bytes=shared_bytes,
    )  # fmt: skip
    fix_up = Launch(
        "mul_mat_q_stream_k_fixup",
        grid=(MULTIPROCESSORS, tile_rows // 32),
        block=(32, 4),
        arguments=[
            NULL, NULL, result, partial_tiles, divisor(row_blocks), *each(i32, [rows, tokens, rows]),
            one, i32(result.data.size), one, i32(result.data.size), one,
        ],
    )  # fmt: skip
    return Problem([product, fix_up], [Output(result, lambda: values @ Q4_K.decode(x.data).T, F16_ROUNDING)])


def attention(cache: Format | None, full_splits: int, size: Size, random: Random) -> Problem:
    """One token against a cache in f16, or a quantised one. From `launch_fattn` in fattn-common.cuh.

    That splits the cache by the kernel's occupancy. Every build gets the split of nvcc's.
    """
    heads, cached, splits = size.pick((8, 1024, 3), (32, 4096, full_splits), (32, 8192, full_splits))
    shape = (cached, heads // 4, HEAD)
    q = Array("q", activations(random, (heads, HEAD)))
    k, v = (
        Array(name, cache.random(random, shape) if cache else uniform(random, shape, dtype=f16))
        for name in "kv"
    )
    # The cache is padded to a multiple of 256.
    mask = Array("mask", np.where(np.arange(cached) < cached - 100, 0, -np.inf).astype(f16))
    parts, part_sums = blank("parts", (heads, splits, HEAD)), blank("part_sums", (heads, splits, 2))
    result = blank("result", (heads, HEAD))
    strides: list[Value] = [*each(i32, k.data.strides[:2]), i64(k.data.nbytes)]
    ggml_type = cache.ggml_type if cache else GGML_TYPE_F16
    attend = Launch(
        f"flash_attn_ext_vec<128, 1, (ggml_type){ggml_type},",
        grid=(1, splits, heads),
        block=(32, 4),
        arguments=[
            q, k, v, mask, NULL, NULL, parts, part_sums,
            *each(f32, [HEAD**-0.5, 0, 1, 1]), u32(heads), f32(0),
            i32(HEAD), divisor(1), *each(i32, [heads, 1, q.data.nbytes, 4 * HEAD, q.data.nbytes]),
            *each(i32, [HEAD, cached, shape[1], 1]), *strides, *strides,
            *each(i32, [1, 1, 1, mask.data.nbytes, mask.data.nbytes]), i64(mask.data.nbytes),
        ],
    )  # fmt: skip
    combine = Launch(
        "flash_attn_combine_results", (1, heads), HEAD, [parts, part_sums, result, i32(splits)], 8 * splits
    )

    def reference() -> Data:
        keys, values = ((cache.decode(a.data) if cache else a.data.astype(f64)).repeat(4, 1) for a in (k, v))
        weights = np.exp(np.einsum("hd,thd->ht", q.data, keys) * HEAD**-0.5 + mask.data)
        means: Data = np.einsum("ht,thd->hd", weights / weights.sum(1, keepdims=True), values)
        return means

    return Problem([attend, combine], [Output(result, reference, 1e-4)])


UP, DOWN = (FEED_FORWARD, WIDTH), (WIDTH, FEED_FORWARD)
# Only shuffles part a warp's reads of KQ from its writes in the next iteration, and they order no memory.
RACE = "E2KQ,"
WORKLOADS = [
    Workload("ggml_mmvq_q4_0", "llama.cpp", "apps/ggml_mmvq", partial(matrix_times_vectors, Q4_0, 1, UP)),
    Workload("ggml_mmvq_q4_k", "llama.cpp", "apps/ggml_mmvq", partial(matrix_times_vectors, Q4_K, 1, UP)),
    Workload("ggml_mmvq_q6_k", "llama.cpp", "apps/ggml_mmvq", partial(matrix_times_vectors, Q6_K, 4, DOWN)),
    Workload("ggml_mmvq_iq2_xs", "llama.cpp", "apps/ggml_mmvq", partial(matrix_times_vectors, IQ2_XS, 1, UP)),
    Workload("ggml_mmq_q4_k", "llama.cpp", "apps/ggml_mmq", matrix_times_matrix),
    Workload("ggml_attention_f16", "llama.cpp", "apps/ggml_fattn_vec", partial(attention, None, 12), RACE),
    Workload("ggml_attention_q4_0", "llama.cpp", "apps/ggml_fattn_vec", partial(attention, Q4_0, 8), RACE),
]
