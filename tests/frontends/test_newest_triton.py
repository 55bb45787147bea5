"""What only Tritons after 3.6 have, and PyTorch's own tensors."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import heddle_triton
import torch
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel
from triton.runtime import driver

sys.path.append(str(Path(__file__).parents[2] / "examples"))
from triton_softmax import build, softmax


class NewestTritonTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.enterContext(mock.patch.dict(os.environ, TRITON_CACHE_DIR=folder))
        self.addCleanup(heddle_triton.disable)

    def test_sched4reg_reaches_llvm(self):
        heddle_triton.enable()
        for is_wanted in (False, True):
            with mock.patch("subprocess.run", wraps=subprocess.run) as run:
                build(sched4reg=is_wanted)
            words = [word for call in run.call_args_list for word in call.args[0]]
            self.assertEqual("--llvm=-nvptx-sched4reg" in words, is_wanted)

    def test_the_sanitizer_falls_back(self):
        heddle_triton.enable()
        with self.assertWarnsRegex(heddle_triton.FallbackWarning, "sanitizer"):
            build(instrumentation_mode="fpsan")

    def test_the_program_s_hook_for_stages_goes_on_working(self):
        theirs = mock.Mock(return_value=("key", "hash"))
        knobs.runtime.add_stages_inspection_hook = theirs
        self.addCleanup(setattr, knobs.runtime, "add_stages_inspection_hook", None)
        stock = build().hash
        heddle_triton.enable()
        theirs.reset_mock()
        self.assertNotEqual(build().hash, stock)
        self.assertEqual({len(call.args) for call in theirs.call_args_list}, {0, 5})
        heddle_triton.disable()
        self.assertIs(knobs.runtime.add_stages_inspection_hook, theirs)

    def test_tensors_are_emulated(self):
        given, result = torch.rand(3, 200), torch.zeros(3, 200, dtype=torch.bfloat16)
        heddle_triton.enable()
        heddle_triton.emulate(softmax, (3,), given, result, 200, WIDTH=256)
        torch.testing.assert_close(result, given.softmax(1).bfloat16())

    def test_tuning_repeats_a_call_on_tensors(self):
        heddle_triton.enable(tune=True)
        card = mock.Mock(**{"get_current_target.return_value": GPUTarget("cuda", 90, 32)})
        both = torch.rand(8, 200)
        with (
            mock.patch.object(driver, "_active", card),
            mock.patch.object(CompiledKernel, "_init_handles"),
            mock.patch.object(CompiledKernel, "run"),
            self.assertLogs("heddle_triton") as logs,
        ):
            softmax[(4,)](both[:4], both[4:], 200, WIDTH=256)
        self.assertRegex("\n".join(logs.output), "(estimate|clock) +softmax")
