"""Runs NVIDIA GPU kernels on NumPy arrays in Heddle's emulator, so that a test needs no GPU."""

from ._program import HeddleError
from ._run import Counts, run

__all__ = ["Counts", "HeddleError", "run"]
