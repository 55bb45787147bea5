"""Random inputs, the comparison of outputs, and the statistics."""

import unittest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..recipes import in_place, prefix, result, source
from ..runner import report
from ..runner.arrays import POISON, decode, encode, random_contents
from ..runner.compare import difference, reference_fault
from ..runner.manifest import ELEMENT_BYTES, Array, Element
from ..runner.timing import Measurement


def raw(element: Element, *values: float) -> NDArray[np.uint8]:
    return encode(np.array(values), element).view(np.uint8)


def draw(array: Array, seed: int = 1) -> NDArray[Any]:
    return decode(random_contents(array, np.random.default_rng(seed)), array.element)


class Inputs(unittest.TestCase):
    def test_every_type_fills_its_bytes_and_spans_its_range(self) -> None:
        for element in ELEMENT_BYTES:
            with self.subTest(element):
                array = source(element, 5000, 3, 50)
                contents = random_contents(array, np.random.default_rng(1))
                self.assertEqual(contents.nbytes, array.bytes)
                self.assertTrue(contents.flags.c_contiguous)
                self.assertTrue(3 <= draw(array).min() < 4 and 49 <= draw(array).max() <= 50)

    def test_the_seed_decides_the_input(self) -> None:
        array = source("fp32", 100)
        self.assertTrue(np.array_equal(draw(array, 1), draw(array, 1)))
        self.assertFalse(np.array_equal(draw(array, 1), draw(array, 2)))

    def test_whole_numbers_sum_alike_in_any_order(self) -> None:
        values = draw(source("fp32", 10**5, -8, 9, "whole"))
        self.assertEqual(np.cumsum(values)[-1], np.cumsum(values[::-1])[-1])
        self.assertEqual(set(values), set(range(-8, 9)))

    def test_sorted_and_runs(self) -> None:
        self.assertTrue((np.diff(draw(source("fp32", 100, 0, 1, "sorted"))) > 0).all())
        changes = np.count_nonzero(np.diff(draw(source("i32", 8000, 0, 2**30, "runs"))))
        self.assertAlmostEqual(changes, 1000, delta=150)

    def test_bf16_is_the_top_of_a_float(self) -> None:
        self.assertEqual(list(encode(np.array([1.0, -2.5]), "bf16")), [0x3F80, 0xC020])


class Comparison(unittest.TestCase):
    def test_one_flipped_bit_is_found_in_every_type(self) -> None:
        for element, size in ELEMENT_BYTES.items():
            with self.subTest(element):
                array = source(element, 1000, 1, 100)
                expected = random_contents(array, np.random.default_rng(1)).view(np.uint8)
                actual = expected.copy()
                self.assertIsNone(difference(array, expected, actual, 0))
                actual[777 * size] ^= 1
                self.assertRegex(str(difference(array, expected, actual, 0)), "^1 of 1000 .* element 777 ")

    def test_the_sign_of_zero_counts_only_bit_for_bit(self) -> None:
        array, plus, minus = result("fp32", 3), raw("fp32", 1, 0.0, 1), raw("fp32", 1, -0.0, 1)
        self.assertIsNotNone(difference(array, plus, minus, 0))
        self.assertIsNone(difference(array, plus, minus, 1e-6))

    def test_a_tolerance_allows_rounding_and_cancellation_and_no_more(self) -> None:
        array, expected = result("fp64", 4), raw("fp64", 1, 1e-20, 1e30, 1)
        self.assertIsNone(difference(array, expected, raw("fp64", 1, 1e-12, 1e30 + 1e19, 1), 1e-9))
        for wrong in (1e-6, np.nan, np.inf):
            self.assertIsNotNone(difference(array, expected, raw("fp64", 1, wrong, 1e30, 1), 1e-9))

    def test_a_useless_reference_is_refused(self) -> None:
        good, unwritten = raw("fp32", 1, 2), np.full(8, POISON, np.uint8)
        half_written = np.concatenate([good[:4], unwritten[:4]])
        self.assertIsNone(reference_fault(result("fp32", 2), good, None))
        self.assertIn("1 of 2", str(reference_fault(result("i32", 2), half_written, None)))
        self.assertIn("NaN", str(reference_fault(result("bf16", 2), raw("bf16", 1, np.inf), None)))
        self.assertIsNone(reference_fault(prefix("fp32", 2), half_written, None))
        self.assertIn("nothing", str(reference_fault(prefix("fp32", 2), unwritten, None)))
        self.assertIn("before", str(reference_fault(in_place(source("fp32", 2)), good, good.view("f4"))))


class Statistics(unittest.TestCase):
    def test_ratios_are_of_medians(self) -> None:
        measurement = Measurement("w", {"llvm": [2, 90, 1], "heddle": [1, 0.1, 5]})
        self.assertEqual(report.ratios(measurement), {"heddle": 0.5})
        self.assertEqual(
            report.row(measurement).split(), ["w", "2.000", "1.000", "-", "-", "0.500", "-", "-", "-", "ok"]
        )

    def test_the_mean_is_geometric_and_leaves_out_wrong_builds(self) -> None:
        measurements = [
            Measurement("a", {"llvm": [1], "heddle": [0.5]}),
            Measurement("b", {"llvm": [1], "heddle": [8]}),
            Measurement("wrong", {"llvm": [1], "heddle": [0.01]}, {"heddle": "differs"}),
            Measurement("unrepeatable", {"llvm": [1], "heddle": [0.01]}, {"control": "differs"}),
            Measurement("failed", error="no"),
        ]
        mean, count = report.geometric_means(measurements)["heddle"]
        self.assertAlmostEqual(mean, 2)
        self.assertEqual(count, 2)
        self.assertEqual(report.summary(measurements)[-1], "2 of 5 workloads passed")
