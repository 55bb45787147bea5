"""Inductor's own kernels, in its own worker pool. With no GPU they are compiled, and never loaded."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path


class InductorTest(unittest.TestCase):
    def compile(self, how, **environment):
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("inductor.py"), how],
            env=os.environ | environment | {"TORCHINDUCTOR_CACHE_DIR": self.cache},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr[-4000:])
        return json.loads(done.stdout.splitlines()[-1])

    def test_a_worker_compiles_with_heddle_and_the_caches_tell_that_from_stock(self):
        self.cache = self.enterContext(tempfile.TemporaryDirectory())
        stock, enabled = self.compile("unchanged"), self.compile("enable")
        self.assertEqual(stock["statistics"], {"compiled": 0, "fell_back": 0})
        self.assertEqual((enabled["statistics"], enabled["own"]), ({"compiled": 1, "fell_back": 0}, 0))
        self.assertNotEqual(stock["graph_key"], enabled["graph_key"])

        self.cache = self.enterContext(tempfile.TemporaryDirectory())
        self.assertEqual(self.compile("unchanged", HEDDLE_TRITON="1"), enabled)
