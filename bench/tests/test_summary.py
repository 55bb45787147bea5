"""The list of workloads, and the means over it."""

import re
import unittest

import summary
from compilers import ROOT
from execute import Cost
from workloads import WORKLOADS


def cost(microseconds: float) -> Cost:
    return Cost(100, 10, 0, microseconds, "dram")


class SummaryTest(unittest.TestCase):
    def test_names_are_distinct(self) -> None:
        self.assertEqual(len({workload.name for workload in WORKLOADS}), len(WORKLOADS))

    def test_the_manual_has_each_workload_on_its_side(self) -> None:
        page = (ROOT / "docs/benchmarks.md").read_text()
        for title, is_held_out in [("Chosen on", False), ("Held out", True)]:
            [table] = re.findall(rf"(?ms)^\| {title} \|.*?^$", page)
            names = [workload.name for workload in WORKLOADS if workload.is_held_out == is_held_out]
            self.assertEqual(re.findall(r"(?m)^\| `(\w+)`", table), names)

    def test_means_keep_the_groups_apart(self) -> None:
        applications = [workload for workload in WORKLOADS if not workload.is_library]
        chosen = next(workload for workload in applications if not workload.is_held_out)
        held = next(workload for workload in applications if workload.is_held_out)
        library = next(workload for workload in WORKLOADS if workload.is_library and not workload.is_held_out)
        costs = {
            chosen: {"llc": cost(8), "heddle": cost(2), "nvcc": cost(4)},
            held: {"llc": cost(8), "heddle": cost(8)},
            library: {"llc": cost(1), "heddle": cost(3)},
        }
        means = [mean for mean in summary.means(costs, ["heddle"]) if mean.build == "heddle"]
        self.assertEqual(
            [
                (m.against, m.group, m.workloads, round(m.estimated_time, 6), m.faster, m.slower)
                for m in means
            ],
            [
                ("llc", "Applications", 2, 0.5, 1, 0),
                ("llc", "Applications, chosen on", 1, 0.25, 1, 0),
                ("llc", "Applications, held out", 1, 1, 0, 0),
                ("llc", "Libraries", 1, 3, 0, 1),
                ("nvcc", "Applications", 1, 0.5, 1, 0),
                ("nvcc", "Applications, chosen on", 1, 0.5, 1, 0),
            ],
        )
