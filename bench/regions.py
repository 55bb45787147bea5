"""What the exact search proves about the corpus's regions, and how far the default is from that.

Run it through `scripts/bench --regions`.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

SIZES = range(10, 101)


@dataclass(frozen=True)
class Region:
    """An entry of `--stats`."""

    function: str
    instructions: int
    pressure_before: int
    pressure_after: int
    pressure_least: int
    pressure_optimal: bool
    length_before: int
    length_after: int
    search_nodes: int


def report(compile_with: Callable[[str], tuple[list[Region], float]], llc_seconds: float) -> None:
    """`compile_with` takes settings, and returns the pre-RA regions and the seconds that it took."""
    exact, seconds = compile_with("scheduler=exact,keep-if-worse=on")
    plain, _ = compile_with("scheduler=exact,keep-if-worse=on,superiority=off")
    default, _ = compile_with("scheduler=list-ilp")
    listed, _ = compile_with("scheduler=list-ilp,keep-if-worse=on")
    sized = [index for index, region in enumerate(exact) if region.instructions in SIZES]
    proved = [index for index in sized if exact[index].pressure_optimal]
    print(f"Regions of {SIZES[0]} to {SIZES[-1]} instructions: {len(sized)}.")
    share, slowdown = len(proved) / len(sized), seconds / llc_seconds
    print(f"`exact` proves the least pressure of {share:.1%}, in {slowdown:.1f} times llc's time.")

    nodes_with, nodes_without = (sum(run[index].search_nodes for index in sized) for run in (exact, plain))
    share = sum(plain[index].pressure_optimal for index in sized) / len(sized)
    print(f"Search nodes: {nodes_with} with superiority; {nodes_without} without, which proves {share:.1%}.")

    default_pressures = {
        "default order": [default[index].pressure_after for index in proved],
        "leanest list order": [default[index].pressure_least for index in proved],
    }
    for name, pressures in default_pressures.items():
        gaps = [ours - exact[index].pressure_least for ours, index in zip(pressures, proved, strict=True)]
        share, mean = gaps.count(0) / len(gaps), statistics.mean(gaps)
        print(f"The {name} has that pressure in {share:.1%}, and {mean:.2f} registers more on average.")
    for name, run in [("default order", default), ("`list-ilp` order", listed)]:
        ratio = statistics.geometric_mean(
            run[index].length_after / exact[index].length_after
            for index in sized
            if exact[index].length_after
        )
        print(f"The {name} is {ratio:.3f} times as long as `exact`'s.")
