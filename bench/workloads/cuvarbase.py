"""cuvarbase's searches for a period in a star's brightness: box least squares, and conditional entropy.

The launches and defaults are those of bls.py and ce.py. Times and frequencies have so few bits that
their products are exact, so no rounding moves a point to another bin. Weights are rounded so that
their sums are exact in any order.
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
    Value,
    Workload,
    blank,
    blocks_for,
    each,
    f32,
    f64,
    u32,
    zeros,
)

BLOCK = 256
FEWEST_BINS, MOST_BINS = 2, 100  # for transits that last from a half to a hundredth of the period


class LightCurve:
    """Twenty-seven days of a star with a transiting planet, every 45 minutes but for gaps."""

    def __init__(self, random: Random, frequencies: int) -> None:
        days = np.flatnonzero(random.random(27 * 32) < 0.95) / 32
        errors = random.uniform(0.002, 0.004, len(days))
        self.flux = errors * random.standard_normal(len(days)) - 0.01 * (days / 3.7 % 1 < 0.04)
        weights = errors**-2 / (errors**-2).sum()
        residuals = weights * (self.flux - weights @ self.flux)

        self.points, self.frequencies = len(days), frequencies
        self.t = Array("t", days.astype(f32))
        self.w = Array("w", (np.round(weights * 2**23) / 2**23).astype(f32))
        self.yw = Array("yw", (np.round(residuals * 2**30) / 2**30).astype(f32))
        per_day = np.round(np.linspace(0.08, 7.99, frequencies) * 2**11) / 2**11
        self.f = Array("frequencies", per_day.astype(f32))

    def over_points(self, kernel: str, arguments: list[Value]) -> Launch:
        """A thread for each point at each frequency."""
        return Launch(kernel, blocks_for(self.points * self.frequencies, BLOCK), BLOCK, arguments)

    def phase_bins(self, count: int, shift: float = 0) -> Data:
        """By frequency and point."""
        phases = np.outer(self.f.data, self.t.data) % 1
        bins: Data = np.floor(count * phases - shift).astype(int) % count
        return bins

    def fold(self, bins: Data, count: int, values: Data | float) -> Data:
        """Sums one value for each point, by frequency and bin."""
        slots = bins + count * np.arange(self.frequencies)[:, None]
        weights = np.broadcast_to(values, slots.shape).ravel()
        return np.bincount(slots.ravel(), weights, self.frequencies * count).reshape(-1, count)


def growing(first: int, last: int, rate: float) -> list[int]:
    """Each is larger than the one before by `rate` of it, and by at least 1."""
    terms = []
    while first <= last:
        terms.append(first)
        first += max(1, int(f32(rate) * f32(first)))
    return terms


def bls_fast(size: Size, random: Random) -> Problem:
    """eebls_gpu_fast, in which a block folds the curve in shared memory and tries every box."""
    curve, rate = LightCurve(random, size.pick(75, 16_000, 7000)), 0.3
    power = blank("power", curve.frequencies)
    arguments: list[Value] = [
        curve.t, curve.yw, curve.w, power, curve.f,
        Array("fewest_bins", np.full(curve.frequencies, FEWEST_BINS, u32)),
        Array("most_bins", np.full(curve.frequencies, MOST_BINS, u32)),
        *each(u32, [curve.points, curve.frequencies, 0, MOST_BINS, 2]), f32(rate), f32(0), u32(0),
    ]  # fmt: skip

    def reference() -> Data:
        bins = curve.phase_bins(MOST_BINS)
        folded = np.stack([curve.fold(bins, MOST_BINS, part.data) for part in (curve.yw, curve.w)])
        best = np.zeros(curve.frequencies)
        for width in growing(1, MOST_BINS // FEWEST_BINS - 1, rate):
            yw, w = np.sum([np.roll(folded, -step, axis=2) for step in range(width)], axis=0)
            signal = np.divide(yw**2, w * (1 - w), out=np.zeros_like(w), where=(w > 0) & (w < 1))
            best = np.maximum(best, signal.max(axis=1))
        return best

    launch = Launch(
        "full_bls_no_sol", size.pick(32, 5000, 5000), BLOCK, arguments, 4 * (BLOCK + 2 * MOST_BINS)
    )
    return Problem([launch], [Output(power, reference, tolerance=1e-5)])


def bls_fold(size: Size, random: Random) -> Problem:
    """The folding of eebls_gpu, into global memory, at every bin count and at three shifts of each."""
    curve, rate, shifts = LightCurve(random, size.pick(5, 16_000, 7000)), 0.2, 3
    counts = growing(FEWEST_BINS, MOST_BINS, rate)
    shape = (curve.frequencies, shifts * sum(counts))
    yw_bins, w_bins = zeros("yw_bins", shape), zeros("w_bins", shape)
    arguments: list[Value] = [
        curve.t, curve.yw, curve.w, yw_bins, w_bins, curve.f,
        *each(u32, [curve.points, curve.frequencies, FEWEST_BINS, MOST_BINS, 0, shifts]),
        f32(rate), u32(sum(counts)),
    ]  # fmt: skip

    def folded(values: Data) -> Data:
        parts = [
            curve.fold(curve.phase_bins(n, s / shifts), n, values) for n in counts for s in range(shifts)
        ]
        return np.concatenate(parts, axis=1).astype(f32)

    outputs = [Output(yw_bins, lambda: folded(curve.yw.data)), Output(w_bins, lambda: folded(curve.w.data))]
    return Problem([curve.over_points("bin_and_phase_fold_bst_multifreq", arguments)], outputs)


def conditional_entropy(size: Size, random: Random) -> Problem:
    """The second kernel reads NumPy's counts, which are whole when only a sample of the first has run."""
    curve, phases, levels = LightCurve(random, size.pick(300, 16_000, 7000)), 10, 5
    # ce.py gives the brightest point a sixth level, which spills into the next bin. Here it has the fifth.
    level = np.minimum((curve.flux - curve.flux.min()) / np.ptp(curve.flux) * levels, levels - 1).astype(u32)
    expected = curve.fold(curve.phase_bins(phases) * levels + level, phases * levels, 1).astype(u32)

    counts, entropy = zeros("counts", expected.shape, u32), blank("entropy", curve.frequencies)
    count: list[Value] = [
        curve.t,
        Array("y", level),
        counts,
        curve.f,
        u32(curve.frequencies),
        u32(curve.points),
    ]
    reduce: list[Value] = [Array("whole_counts", expected), u32(curve.frequencies), entropy]

    def reference() -> Data:
        n = expected.reshape(-1, phases, levels).astype(f64)
        ratios = np.divide(n.sum(axis=2, keepdims=True), levels * n, out=np.ones_like(n), where=n > 0)
        values: Data = (n * np.log(ratios)).sum(axis=(1, 2)) / curve.points
        return values

    launches = [
        curve.over_points("histogram_data_count", count),
        Launch("standard_ce", blocks_for(curve.frequencies, BLOCK), BLOCK, reduce),
    ]
    return Problem(launches, [Output(counts, lambda: expected), Output(entropy, reference, tolerance=1e-5)])


WORKLOADS = [
    Workload("cuvarbase_bls_fast", "cuvarbase", "apps/cuvarbase_bls", bls_fast),
    Workload("cuvarbase_bls_fold", "cuvarbase", "apps/cuvarbase_bls", bls_fold),
    Workload("cuvarbase_entropy", "cuvarbase", "apps/cuvarbase_ce", conditional_entropy),
]
