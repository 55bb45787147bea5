"""Tests of the benchmark itself: `python -m unittest discover -s bench/tests -t bench`."""
