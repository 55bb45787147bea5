"""Compares a build's output with stock LLVM's, after making sure that the comparison means something."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import POISON, bits, decode, is_float
from .manifest import Array


def reference_fault(array: Array, output: NDArray[np.uint8], initial: NDArray[Any] | None) -> str | None:
    """Why stock LLVM's output is no use as a reference: builds that all do nothing would agree."""
    words = bits(output, array.element)
    poison = int.from_bytes(bytes([POISON]) * words.itemsize)
    if initial is not None and np.array_equal(words, bits(initial, array.element)):
        return "it is the same as before the run"
    if array.is_partial:
        return "nothing was written" if words[0] == poison else None
    if unwritten := np.count_nonzero(words == poison):
        return f"{unwritten} of {len(words)} elements were not written"
    if is_float(array.element) and not np.isfinite(decode(output, array.element)).all():
        return "it holds an infinity or a NaN"
    return None


def difference(
    array: Array, expected: NDArray[np.uint8], actual: NDArray[np.uint8], tolerance: float
) -> str | None:
    """Describes the elements that differ by more than the tolerance, or in any bit if that is zero."""
    wrong = np.flatnonzero(bits(expected, array.element) != bits(actual, array.element))
    if len(wrong) == 0:
        return None
    reference = decode(expected, array.element)
    wanted, found = reference[wrong], decode(actual, array.element)[wrong]
    # A result that is near zero by cancellation has the absolute error of a typical one.
    sample = np.abs(reference[:: math.isqrt(len(reference)) | 1].astype(np.float64))
    finite = sample[np.isfinite(sample)]
    typical = np.median(finite) if len(finite) else 0.0
    with np.errstate(all="ignore"):
        errors = np.abs(found.astype(np.float64) - wanted) / (np.abs(wanted.astype(np.float64)) + typical)
    # Written so that a NaN counts as too large.
    too_large = np.flatnonzero(~(errors <= tolerance)) if tolerance else np.arange(len(wrong))
    if len(too_large) == 0:
        return None
    first = too_large[0]
    return (
        f"{len(too_large)} of {len(reference)} elements differ; element {wrong[first]} is {found[first]}, "
        f"not {wanted[first]}; the largest relative error is {errors[too_large].max():.2g}"
    )
