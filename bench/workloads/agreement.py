"""Whether two results for an output agree. Each function returns what is wrong, or None."""

import numpy as np

from .model import Data, f64


def bits(data: Data) -> Data:
    return np.ascontiguousarray(data).reshape(-1, 1).view(np.uint8)


def errors(found: Data, expected: Data) -> Data:
    """For each element, in the measure of `Output.tolerance`."""
    wanted = expected.astype(f64)
    scale = np.maximum(np.abs(wanted), np.sqrt(np.mean(wanted**2)))
    shares: Data = np.abs(found.astype(f64) - wanted) / np.maximum(scale, np.finfo(f64).tiny)
    return shares


def difference(found: Data, expected: Data, tolerance: float) -> str | None:
    """With no tolerance, arrays of one type must have the same bits, and others the same values."""
    if found.size != expected.size:
        return f"{found.size} elements, not {expected.size}"
    found, expected = found.reshape(-1), expected.reshape(-1)
    worst = ""
    if tolerance:
        shares = errors(found, expected)
        is_wrong = ~(shares <= tolerance)
        worst = f", by up to {shares.max():.2g} where {tolerance:.2g} is allowed"
    elif found.dtype == expected.dtype:
        is_wrong = (bits(found) != bits(expected)).any(1)
    else:
        is_wrong = found != expected
    if not is_wrong.any():
        return None
    first = is_wrong.argmax()
    return (
        f"{is_wrong.sum()} of {found.size} elements differ{worst}; "
        f"element {first} is {found[first]}, not {expected[first]}"
    )


def vacuity(found: Data, initial: Data) -> str | None:
    """Agreement on such a result would show nothing."""
    if found.dtype.kind == "f" and not np.isfinite(found).all():
        return "is not finite"
    if not found.size or not bits(found).any():
        return "is all zeros"
    return "is as it was before the launches" if difference(found, initial, 0) is None else None
