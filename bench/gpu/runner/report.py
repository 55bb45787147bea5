"""Medians and ratios, as a table and as JSON. A ratio is a time over stock LLVM's: lower is faster."""

import statistics
from dataclasses import asdict

from .manifest import REFERENCE
from .measure import CONTROL, Measurement

COMPILERS = [REFERENCE, "heddle", "nvcc"]
RATIOS = ["heddle", "nvcc", CONTROL]
HEADER = (
    f"{'workload':<24}"
    + "".join(f"{compiler + ' ms':>11}" for compiler in COMPILERS)
    + "".join(f"{build + '/llvm':>14}" for build in RATIOS)
    + "  output"
)


def has_passed(measurement: Measurement) -> bool:
    return not (measurement.error or measurement.mismatches)


def medians(measurement: Measurement) -> dict[str, float]:
    return {build: statistics.median(times) for build, times in measurement.milliseconds.items()}


def ratios(measurement: Measurement) -> dict[str, float]:
    """A build gets no ratio unless its output is known to be right."""
    if measurement.error or measurement.mismatches.keys() & {REFERENCE, CONTROL}:
        return {}
    times = medians(measurement)
    right = [build for build in RATIOS if build in times and build not in measurement.mismatches]
    return {build: times[build] / times[REFERENCE] for build in right}


def geometric_means(measurements: list[Measurement]) -> dict[str, tuple[float, int]]:
    """Each build's mean ratio, and how many workloads it is over."""
    every = [ratios(measurement) for measurement in measurements]
    columns = {build: [found[build] for found in every if build in found] for build in RATIOS}
    return {build: (statistics.geometric_mean(c), len(c)) for build, c in columns.items() if c}


def cells(values: dict[str, float], columns: list[str], width: int) -> str:
    return "".join(f"{values[c]:>{width}.3f}" if c in values else f"{'-':>{width}}" for c in columns)


def row(measurement: Measurement) -> str:
    verdict = "FAILED" if measurement.error else "MISMATCH" if measurement.mismatches else "ok"
    figures = cells(medians(measurement), COMPILERS, 11) + cells(ratios(measurement), RATIOS, 14)
    return f"{measurement.name:<24}{figures}  {verdict}"


def summary(measurements: list[Measurement]) -> list[str]:
    lines = [
        f"Geometric mean of {build}/llvm over {count} workloads: {mean:.3f}"
        for build, (mean, count) in geometric_means(measurements).items()
    ]
    for measurement in measurements:
        lines += [f"{measurement.name}: {build}: {text}" for build, text in measurement.mismatches.items()]
        lines += [f"{measurement.name}: {measurement.error}"] if measurement.error else []
    return [*lines, f"{sum(map(has_passed, measurements))} of {len(measurements)} workloads passed"]


def as_json(measurements: list[Measurement]) -> dict[str, object]:
    means = geometric_means(measurements).items()
    return {
        "geometric_means": {build: {"ratio": mean, "workloads": count} for build, (mean, count) in means},
        "workloads": [
            asdict(m) | {"median_milliseconds": medians(m), "ratios": ratios(m)} for m in measurements
        ],
    }
