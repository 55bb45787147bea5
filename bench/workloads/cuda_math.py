"""cuRAND's device API and libdevice, in the grid-stride loops of bench/recipes/core/cuda/.

Neither library launches anything itself. The blocks have the 256 threads that are usual for such loops.
"""

import numpy as np

from .model import (
    Array,
    Data,
    Launch,
    Output,
    Problem,
    Random,
    Size,
    Workload,
    blank,
    blocks_for,
    f32,
    f64,
    i32,
    u32,
    u64,
    uniform,
)

THREADS = 256
# curandStatePhilox4_32_10_t. What follows the key is zero in a new state.
PHILOX_STATE = np.dtype([("counter", u32, 4), ("output", u32, 4), ("key", u32, 2), ("rest", u32, 6)])


def philox(counters: Data, key: Data) -> Data:
    """Philox4x32-10 (Salmon et al., SC 2011) of each row of four words."""
    a, b, c, d = np.moveaxis(counters, -1, 0)
    for turn in range(10):
        key_0, key_1 = key + u32(turn) * np.array([0x9E3779B9, 0xBB67AE85], u32)
        left, right = a * u64(0xD2511F53), c * u64(0xCD9E8D57)
        a, b = (right >> 32).astype(u32) ^ b ^ key_0, right.astype(u32)
        c, d = (left >> 32).astype(u32) ^ d ^ key_1, left.astype(u32)
    return np.stack([a, b, c, d], -1)


def box_muller(words: Data) -> Data:
    """A pair of normal draws from each pair of words, which cuRAND first rounds to floats in (0, 1]."""
    fractions = (words.astype(f32) * f32(2**-32) + f32(2**-33)).astype(f64).reshape(-1, 2)
    radius, angle = np.sqrt(-2 * np.log(fractions[:, 0])), 2 * np.pi * fractions[:, 1]
    return np.stack([radius * np.sin(angle), radius * np.cos(angle)], -1).astype(f32).reshape(words.shape)


def philox_normal(size: Size, random: Random) -> Problem:
    """curand_normal4, with each thread's state as curand_init(seed, thread, 0, &state) leaves it."""
    threads = size.pick(8 * THREADS, 2**20, 2**18)
    n = size.pick(7 * threads + 300, 16 * threads, 24 * threads)
    key = random.integers(0, 2**32, 2, u32)

    def counters(draws: Data) -> Data:
        unused = np.zeros_like(draws)
        return np.stack([draws // threads, unused, draws % threads, unused], -1).astype(u32)

    initial = np.zeros(threads, PHILOX_STATE)
    initial["counter"], initial["key"] = counters(np.arange(threads)), key
    initial["output"] = philox(initial["counter"], key)
    states, draws = Array("states", initial), blank("draws", (n, 4))
    # Each thread stops at the first of its draws that is past the end.
    next_draws = np.roll(np.arange(n, n + threads), n)
    outputs = [
        Output(draws, lambda: box_muller(philox(counters(np.arange(n)), key)), tolerance=1e-5),
        Output(states, lambda: philox(counters(next_draws), key), view=lambda data: data["output"]),
    ]
    return Problem(
        [Launch("philox_normal4", threads // THREADS, THREADS, [states, draws, i32(n), f64(0)])], outputs
    )


def power(size: Size, random: Random) -> Problem:
    """pow in double precision, eight elements to a thread."""
    n = size.pick(2**15 + 77, 2**24, 2**22)
    x, y = Array("x", uniform(random, n, 0.1, 10, f64)), Array("y", uniform(random, n, -2, 2, f64))
    results = blank("results", n, f64)
    launch = Launch("m_pow", blocks_for(n, 8 * THREADS), THREADS, [x, y, results, i32(n), i32(0)])
    return Problem([launch], [Output(results, lambda: np.power(x.data, y.data), tolerance=1e-15)])


WORKLOADS = [
    Workload("curand_philox_normal", "cuRAND", "core/curand_gen", philox_normal),
    Workload("fp64_pow", "libdevice", "core/libdevice_f64", power),
]
