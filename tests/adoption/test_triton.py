"""Compiles to cubins with Triton 3.6. `heddle` must be on PATH."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import heddle_triton
import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import CUDABackend, get_ptxas
from triton.compiler import ASTSource, CompiledKernel
from triton.runtime import driver

sys.path.append(str(Path(__file__).parents[2] / "examples"))
from triton_softmax import build, softmax


@triton.jit
def square_and_add(x: tl.tensor) -> None:
    tl.store(x, tl.load(x) * tl.load(x) + 1)


@triton.jit
def rotate(given: tl.tensor, result: tl.tensor, n: int, WIDTH: tl.constexpr) -> None:
    at = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    for _ in range(n):
        at = (at * 7 + at // n) % (n * 100)
    tl.store(result + tl.arange(0, WIDTH) + tl.program_id(0) * WIDTH, tl.load(given + at))


class Tensor:
    """As much of a view of PyTorch's as Triton and the hook use. It is its own storage."""

    dtype = "torch.float32"

    def __init__(self, array, storage=None):
        self.array, self.storage = array, storage or self

    def __getitem__(self, place):
        return Tensor(self.array[place], self.storage)

    def data_ptr(self):
        return self.array.ctypes.data

    def nbytes(self):
        return self.array.nbytes

    def untyped_storage(self):
        return self.storage

    def cpu(self):
        return Tensor(self.array.copy())


class HookTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(mock.patch.dict(os.environ, TRITON_CACHE_DIR=str(self.folder / "cache")))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", heddle_triton.FallbackWarning)
        self.addCleanup(heddle_triton.disable)

    def compilations(self, **options):
        """The kernel, and the arguments of each `heddle compile` that building it ran."""
        with mock.patch("subprocess.run", wraps=subprocess.run) as run:
            kernel = build(**options)
        return kernel, [
            call.args[0] for call in run.call_args_list if "softmax" in call.kwargs.get("input", "")
        ]

    def test_heddle_makes_the_ptx_with_tritons_settings(self):
        heddle_triton.enable({"scheduler": "random"})
        kernel, [arguments] = self.compilations()
        flags = ["-nvptx-short-ptr", "-nvptx-mad-wide-opt", "-fp-contract=fast"]
        self.assertLessEqual({"--arch=sm_90a", *(f"--llvm={flag}" for flag in flags)}, set(arguments))
        self.assertIn("--set=indices-may-wrap=off", arguments)
        ours = subprocess.run(arguments, input=kernel.asm["llir"], capture_output=True, text=True).stdout
        self.assertEqual(kernel.asm["ptx"].partition(".entry")[2], ours.partition(".entry")[2])
        self.assertEqual((kernel.name, kernel.asm["cubin"][:4]), ("softmax", b"\x7fELF"))
        self.assertIn(".loc", kernel.asm["ptx"])

    def test_every_generation_of_gpu_works(self):
        heddle_triton.enable()
        for capability in (80, 100, 103, 120):
            self.assertEqual(len(self.compilations(capability=capability)[1]), 1)

    def test_a_cubin_of_cuda_12_measures_as_its_ptx(self):
        for capability in (80, 90):
            ptx, cubin = self.folder / "k.ptx", self.folder / "k.cubin"
            ptx.write_text(build(capability).asm["ptx"])
            ptxas = get_ptxas(capability).path
            gpu = re.search(r"\.target (\w+)", ptx.read_text())[1]
            subprocess.run([ptxas, f"-arch={gpu}", ptx, "-o", cubin], check=True)
            environment = os.environ | {"HEDDLE_PTXAS": ptxas}
            of_ptx, of_cubin = (
                json.loads(subprocess.check_output(["heddle", "measure", file, "--json"], env=environment))
                for file in (ptx, cubin)
            )
            self.assertEqual(of_cubin["kernels"], [of_ptx["kernels"][0] | {"spill_bytes": None}])

    def test_a_kernel_that_forbids_fusion_gets_none(self):
        heddle_triton.enable()
        source = ASTSource(square_and_add, {"x": "*fp32"})
        fused, apart = (
            triton.compile(source, GPUTarget("cuda", 90, 32), {"enable_fp_fusion": may}).asm["ptx"]
            for may in (True, False)
        )
        self.assertIn("fma.rn.f32", fused)
        self.assertNotRegex(apart, r"(mul|add|sub)\.f32|fma")

    def test_the_cache_tells_builds_apart(self):
        tuning, other = self.folder / "tuning.json", self.folder / "heddle"
        other.write_bytes(Path(shutil.which("heddle")).read_bytes() + b"another build")
        other.chmod(0o755)

        def tuned(settings):
            contents = {
                "format": 1,
                "gpu": "sm_90a",
                "device_functions": {},
                "kernels": {"softmax": settings},
            }
            tuning.write_text(json.dumps(contents))
            heddle_triton.enable({"tuning": tuning})

        stock = build().hash
        keys = {stock}
        for switch in [
            heddle_triton.enable,
            lambda: heddle_triton.enable({"hoist": False}),
            lambda: heddle_triton.enable(heddle=other),
            lambda: tuned({}),
            lambda: tuned({"hoist": "off"}),
        ]:
            switch()
            kernel, runs = self.compilations()
            self.assertEqual(len(runs), 1)
            keys.add(kernel.hash)
        self.assertEqual(len(keys), 6)

        heddle_triton.enable()
        self.assertEqual(self.compilations()[1], [])
        heddle_triton.disable()
        self.assertEqual(build().hash, stock)

    def test_ir_that_llvm_22_cannot_read_falls_back_with_a_warning(self):
        stock = build().asm["ptx"]
        heddle_triton.enable()
        run, before = subprocess.run, heddle_triton.statistics()

        def from_the_future(arguments, **keywords):
            if "softmax" in keywords.get("input", ""):
                keywords["input"] += "\ndeclare void @f() not_invented_yet"
            return run(arguments, **keywords)

        # The fall-back is never taken from the cache.
        for _ in range(2):
            expected = self.assertWarnsRegex(heddle_triton.FallbackWarning, "not_invented_yet")
            with mock.patch("subprocess.run", from_the_future), expected:
                self.assertEqual(build().asm["ptx"], stock)
        self.assertEqual([len(self.compilations()[1]) for _ in range(2)], [1, 0])
        after = heddle_triton.statistics()
        self.assertEqual([after[outcome] - before[outcome] for outcome in ("compiled", "fell_back")], [1, 2])

    def test_an_untested_version_gets_one_warning(self):
        with mock.patch("triton.__version__", "3.5.1"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            heddle_triton._hook._warn_if_untested.cache_clear()
            heddle_triton.enable()
            heddle_triton.enable()
        self.assertEqual([str(each.message)[-11:] for each in caught], ["this is 3.5"])

    def test_tuning_works_with_tritons_line_tables_and_tools(self):
        heddle = shutil.which("heddle")
        with mock.patch.dict(os.environ, PATH=""):
            heddle_triton.enable(tune=True, heddle=heddle)
        with self.assertLogs("heddle_triton") as logs:
            build(capability=100)
        self.assertRegex(logs.output[0], r"static +softmax")

    def test_tuning_assembles_as_triton_does(self):
        log, spy = self.folder / "log", self.folder / "ptxas"
        spy.write_text(f'#!/bin/sh\necho "$@" >> {log}\nexec {get_ptxas(90).path} "$@"\n')
        spy.chmod(0o755)
        heddle_triton.enable(tune=True)
        with mock.patch.dict(os.environ, TRITON_PTXAS_PATH=str(spy)):
            build(enable_fp_fusion=False, ptx_options="--opt-level 2")
        *ours, tritons = [line.split() for line in log.read_text().splitlines() if " -o " in line]
        wanted = {word for word in tritons if word.startswith("--") and "gpu-name" not in word}
        self.assertLessEqual({"--fmad=false", "--opt-level"}, wanted)
        self.assertGreater(len(ours), 1)
        for words in ours:
            self.assertLessEqual(wanted, set(words))

    def call(self, *arguments, kernel=softmax):
        """Calls the kernel as far as a machine with no GPU can. Returns the log, and each launch file."""
        card = mock.Mock(**{"get_current_target.return_value": GPUTarget("cuda", 90, 32)})
        files, run = [], subprocess.run

        def spy(command, **keywords):
            for path in [Path(word[9:]) for word in map(str, command) if word.startswith("--launch=")]:
                files.append((json.loads(path.read_text()), np.load(path.with_name("tensor0.npy"))))
            return run(command, **keywords)

        with (
            mock.patch.object(driver, "_active", card),
            mock.patch.object(CompiledKernel, "_init_handles"),
            mock.patch.object(CompiledKernel, "run"),
            mock.patch("subprocess.run", spy),
            self.assertLogs("heddle_triton") as logs,
        ):
            kernel[lambda meta: (meta["WIDTH"] // 64,)](*arguments, WIDTH=256)
        return "\n".join(logs.output), files

    def test_tuning_repeats_the_first_call_on_copies(self):
        heddle_triton.enable(tune=True, tolerance=1e-4)
        both = Tensor(np.random.default_rng(0).random(1600, np.float32))
        before = both.array.copy()
        log, [(file, copy)] = self.call(both[:800], both[800:], 200)
        self.assertRegex(log, "(estimate|clock) +softmax")
        [launch] = file["launches"]
        self.assertEqual((launch["grid"], launch["block"]), ([4], [128]))
        views = [{"array": "tensor0", "offset": offset} for offset in (0, 3200)]
        self.assertEqual(launch["arguments"], [*views, {"i32": 200}, {"u64": 0}, {"u64": 0}])
        self.assertEqual(file["arrays"]["tensor0"]["tolerance"], 1e-4)
        self.assertEqual({copy.tobytes(), both.array.tobytes()}, {before.tobytes()})

    def test_tuning_specialises_for_the_call(self):
        heddle_triton.enable(tune=True)
        given, result = (Tensor(np.zeros(1024, np.float32)) for _ in range(2))
        self.assertRegex(self.call(given, result, 7, kernel=rotate)[0], "rotate +assume=.*arg2=7")

    def test_a_call_that_cannot_be_repeated_gets_the_static_judge(self):
        heddle_triton.enable(tune=True)
        short = Tensor(np.zeros(16, np.float32))
        self.assertRegex(self.call(short, short, 200)[0], "(?s)cannot be repeated.*faults.*static +softmax")

    def test_mistakes_show_at_once_and_change_nothing(self):
        stock_hash = CUDABackend.hash
        with self.assertRaisesRegex(heddle_triton.HeddleError, "unknown option 'speed'"):
            heddle_triton.enable({"speed": 11})
        with self.assertRaisesRegex(heddle_triton.HeddleError, "cannot find"):
            heddle_triton.enable(heddle=self.folder / "absent")
        self.assertIs(CUDABackend.hash, stock_hash)
