"""Kernels under test, on NumPy's arrays."""

import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import heddle_ptx
import heddle_triton
import numpy as np

EXAMPLES = Path(__file__).parents[2] / "examples"
sys.path.append(str(EXAMPLES))
from triton_softmax import softmax  # noqa: E402

COPY = """
define ptx_kernel void @copy(ptr %from, ptr %to, double %more) {
  %value = load double, ptr %from
  %sum = fadd double %value, %more
  store double %sum, ptr %to
  %again = load volatile double, ptr %from
  %next = getelementptr double, ptr %to, i32 1
  store double %again, ptr %next
  ret void
}"""


class EmulatingTest(unittest.TestCase):
    def test_cuda_source_changes_its_arrays_in_place(self):
        given = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)
        result = np.zeros_like(given)
        counts = heddle_ptx.run(EXAMPLES / "transpose.cu", "transpose", [2, 2], [32, 8], given, result, 64)
        np.testing.assert_array_equal(result, given.T)
        self.assertEqual(counts["bank_conflicts"], 4 * 32 * 31)

    def test_views_of_one_array_overlap_as_on_a_gpu(self):
        both = np.array([0.0, 1.0, 0.0])
        heddle_ptx.run(COPY, "copy", [1], [1], both[1:2], both[1:], np.float64(2))
        self.assertEqual(list(both), [0, 3, 3])

    def test_mistakes_are_named_and_change_nothing(self):
        given, short = np.ones(4), np.zeros(1)
        with self.assertRaisesRegex(heddle_ptx.HeddleError, "outside|out of bounds|past"):
            heddle_ptx.run(COPY, "copy", [1], [1], given, short, np.float64(2))
        self.assertEqual(short, 0)
        with self.assertRaisesRegex(heddle_ptx.HeddleError, "has 4 bytes"):
            heddle_ptx.run(COPY, "copy", [1], [1], given, given, 2.0)
        with self.assertRaisesRegex(ValueError, "contiguous"):
            heddle_ptx.run(COPY, "copy", [1], [1], given[::2], short, np.float64(2))

    def test_a_triton_kernel_is_called_as_on_a_gpu(self):
        self.enterContext(
            mock.patch.dict(os.environ, TRITON_CACHE_DIR=self.enterContext(tempfile.TemporaryDirectory()))
        )
        given = np.random.default_rng(0).random((3, 200), np.float32)
        result = np.zeros_like(given)
        heddle_triton.emulate(softmax, [3], given, result, 200, WIDTH=256, num_warps=2)
        np.testing.assert_allclose(result, np.exp(given) / np.exp(given).sum(1, keepdims=True), rtol=1e-5)
