"""Tests the GPU benchmark without a GPU, on a small bundle and a mock of the CUDA driver."""

import argparse
import sys
import unittest
from pathlib import Path

from .fixtures import settings

parser = argparse.ArgumentParser(prog="scripts/gpu-bundle --test", description=__doc__)
parser.add_argument("--heddle", type=Path, help="the compiler")
parser.add_argument("--cache", type=Path, help="intermediate files")
parser.add_argument("--all", action="store_true", help="build every workload, not a sample")
parser.parse_args(namespace=settings)

folder = Path(__file__).parent
suite = unittest.defaultTestLoader.discover(str(folder), top_level_dir=str(folder.parents[1]))
sys.exit(0 if unittest.TextTestRunner().run(suite).wasSuccessful() else 1)
