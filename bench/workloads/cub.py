"""The kernels that do the work in four of CUB's device-wide algorithms.

Tile sizes, blocks and arguments are those that cub/device/dispatch/ passes for sm_90. The arrays
hold what the algorithm's earlier kernels leave in them. No length is a whole number of tiles.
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
    Struct,
    Value,
    Workload,
    blank,
    blocks_for,
    each,
    f32,
    f64,
    i32,
    i64,
    u8,
    u32,
    u64,
    uniform,
    zeros,
)

# A functor with no members still takes a byte.
EMPTY = Struct([u8(0)])
# From cub/agent/single_pass_scan_operators.cuh. Padding, whose status is 0, precedes the first tile.
PADDING_TILES, INVALID, INCLUSIVE = 32, 99, 101


def tile_states(size: Size, descriptor: np.dtype[np.void], **prefixes: Data) -> Array:
    """The state of a decoupled look-back, given each tile's inclusive prefix.

    At the small size no tile has published its prefix, as after CUB's initialising kernel. At the
    full size all have, or a sampled block would wait for ever on a block that is not run. Each block
    still publishes and looks back, but none waits.
    """
    tiles = len(next(iter(prefixes.values())))
    states = np.zeros(PADDING_TILES + tiles, descriptor)
    states["status"][PADDING_TILES:] = size.pick(INVALID, INCLUSIVE, INCLUSIVE)
    if size is not Size.SMALL:
        for field, values in prefixes.items():
            states[field][PADDING_TILES:] = values
    return Array("tile_states", states)


def last_of_each_tile(n: int, tile_items: int) -> Data:
    return np.minimum(np.arange(tile_items, n + tile_items, tile_items), n) - 1


def scan(size: Size, random: Random) -> Problem:
    """DeviceScan::ExclusiveSum."""
    n, threads, tile_items = size.pick(2**17, 2**25, 2**23) + 1001, 128, 128 * 24
    values, sums = Array("values", random.integers(0, 16, n, i32)), blank("sums", n, i32)
    inclusive = np.cumsum(values.data, dtype=i32)
    descriptor = np.dtype([("status", u32), ("value", i32)])
    states = tile_states(size, descriptor, value=inclusive[last_of_each_tile(n, tile_items)])
    start_tile, initial_value = i32(0), Struct([u8(0), i64(0)])
    launch = Launch(
        "DeviceScanKernel<*policy_hub<int, int, int",
        blocks_for(n, tile_items),
        threads,
        [values, sums, Struct([states]), start_tile, EMPTY, initial_value, u32(n)],
    )
    return Problem([launch], [Output(sums, lambda: inclusive - values.data)])


def reduce_by_key(size: Size, random: Random) -> Problem:
    """DeviceReduce::ReduceByKey, on runs of 8 on average. Whole numbers sum exactly in any order."""
    n, threads, tile_items = size.pick(2**17, 2**24, 2**22) + 1001, 256, 256 * 18
    is_head = random.integers(0, 8, n, u8) == 0
    is_head[0] = True
    heads, run_of = np.flatnonzero(is_head), np.cumsum(is_head, dtype=i32) - 1
    keys, values = Array("keys", 3 * run_of + 1), Array("values", random.integers(-8, 9, n, i32).astype(f32))
    run_keys, sums, runs = blank("run_keys", n, i32), blank("sums", n), blank("runs", 1, i32)

    # A prefix is the number of runs that have ended, and the sum so far of the one that has not.
    ends = last_of_each_tile(n, tile_items)
    open_sums = np.array([values.data[heads[run_of[end]] : end + 1].sum() for end in ends])
    descriptor = np.dtype([("key", u32), ("value", f32), ("status", u64)])
    states = tile_states(size, descriptor, key=run_of[ends], value=open_sums)
    launch = Launch(
        "DeviceReduceByKeyKernel",
        len(ends),
        threads,
        [keys, run_keys, values, sums, runs, Struct([states]), i32(0), EMPTY, EMPTY, u32(n)],
    )
    outputs = [
        Output(run_keys, lambda: keys.data[heads], view=lambda data: data[: len(heads)]),
        Output(sums, lambda: np.add.reduceat(values.data, heads), view=lambda data: data[: len(heads)]),
        Output(runs, lambda: np.array([len(heads)], i32)),
    ]
    return Problem([launch], outputs)


def onesweep(size: Size, random: Random) -> Problem:
    """One of the eight passes of DeviceRadixSort::SortPairs, on doubles with int values.

    A block takes the next tile from a counter, so a sample of blocks never waits on one left out.
    """
    n, threads, tile_items = size.pick(2**16, 2**24, 2**22) + 1001, 384, 384 * 15
    first_bit, digit_bits, radix = 24, 8, 256
    keys = Array("keys", uniform(random, n, -1000, 1000, f64))
    values = Array("values", np.arange(n, dtype=i32))
    # The bits of a negative key are inverted, so that they order as unsigned integers do.
    digits = (keys.data.view(u64) >> first_bit).astype(u8)
    digits = np.where(keys.data < 0, ~digits, digits)
    counts = np.bincount(digits, minlength=radix)
    starts = Array("digit_starts", (np.cumsum(counts) - counts).astype(u32))

    tiles = blocks_for(n, tile_items)
    look_back, next_tile = zeros("look_back", tiles * radix, i32), zeros("next_tile", 1, i32)
    sorted_keys, sorted_values = blank("sorted_keys", n, f64), blank("sorted_values", n, i32)
    arrays: list[Value] = [look_back, next_tile, NULL, starts, sorted_keys, keys, sorted_values, values]
    launch = Launch(
        "DeviceRadixSortOnesweepKernel<*policy_hub<double, int",
        tiles,
        threads,
        [*arrays, *each(i32, [n, first_bit, digit_bits]), EMPTY],
    )

    def order() -> Data:
        return np.argsort(digits, kind="stable").astype(i32)

    outputs = [
        Output(sorted_keys, lambda: keys.data[order()].view(u64), view=lambda data: data.view(u64)),
        Output(sorted_values, order),
    ]
    return Problem([launch], outputs)


def histogram(size: Size, random: Random) -> Problem:
    """DeviceHistogram::HistogramEven of normal samples, a few of which fall outside its 256 bins."""
    n, threads, tile_items = size.pick(2**18, 2**26, 2**24) + 1001, 384, 384 * 16
    bins, low, high = 256, f32(-4), f32(4)
    scale = bins / (high - low)
    samples, counts = Array("samples", random.standard_normal(n, f32)), zeros("counts", bins, i32)
    # CUB launches as many blocks as can be resident: of nvcc's build, 4 on each of an H100's 132 SMs.
    blocks = size.pick(12, 4 * 132, 4 * 132)
    private_counts, tile_queue = blank("private_counts", blocks * bins, i32), zeros("tile_queue", 2, i32)
    arguments = [
        samples,
        Struct([i32(bins)]),
        Struct([i32(bins)]),
        Struct([counts]),
        Struct([private_counts]),
        EMPTY,
        Struct(each(f32, [high, low, scale, 0])),
        *each(i32, [n, 1, n, blocks_for(n, tile_items)]),
        Struct([tile_queue]),
    ]
    kernel = "DeviceHistogramSweepKernel<*policy_hub<float, int, 1, 1, true>::Policy1000, 256"

    def reference() -> Data:
        inside = samples.data[(samples.data >= low) & (samples.data < high)]
        return np.bincount(((inside - low) * scale).astype(i32), minlength=bins).astype(i32)

    return Problem([Launch(kernel, blocks, threads, arguments)], [Output(counts, reference)])


WORKLOADS = [
    Workload("cub_scan_tiles", "CUB", "core/cub_scan", scan),
    Workload("cub_reduce_by_key_tiles", "CUB", "core/cub_reduce", reduce_by_key),
    Workload("cub_sort_onesweep", "CUB", "core/cub_radix_sort", onesweep),
    Workload("cub_histogram_sweep", "CUB", "core/cub_histogram", histogram),
]
