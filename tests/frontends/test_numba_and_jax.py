"""The recipes of docs/front-ends.md, on IR that each front end writes with no GPU."""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import heddle_ptx
import numpy as np

JAX = """
import jax
from jax._src import xla_bridge
from jax.experimental import topologies
from jax_plugins import xla_cuda13

xla_bridge.register_plugin("cuda", library_path=str(xla_cuda13._get_library_path()))
h100 = '''platform_name: "CUDA" gpu_device_info {
  cuda_compute_capability { major: 9 } core_count: 132 fpus_per_core: 128 clock_rate_ghz: 1.98
  memory_bandwidth: 3352000000000 device_memory_size: 80000000000
  threads_per_warp: 32 threads_per_block_limit: 1024 threads_per_core_limit: 2048 l2_cache_size: 52428800
  block_dim_limit_x: 2147483647 block_dim_limit_y: 65535 block_dim_limit_z: 65535
  shared_memory_per_block: 49152 shared_memory_per_block_optin: 232448 shared_memory_per_core: 233472
  registers_per_core_limit: 65536 registers_per_block_limit: 65536 }'''
[card] = topologies.get_topology_desc("h100", "cuda", target_config=h100, topology="1x1x1").devices
given = jax.ShapeDtypeStruct((128,), "float32", sharding=jax.sharding.SingleDeviceSharding(card))
jax.jit(lambda x: jax.numpy.where(x > 0, jax.numpy.exp(x * 0.1), -jax.numpy.inf)).lower(given).compile()
"""


class FrontEndTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.x = np.random.default_rng(0).uniform(-1, 1, 128).astype(np.float32)

    def run_numba(self, function, result):
        from numba import cuda, types

        kernel, signature = cuda.jit(function), (types.CPointer(types.float32),) * 2
        card = mock.Mock(compute_capability=(9, 0))
        with (
            mock.patch("numba.cuda.dispatcher.get_current_device", return_value=card),
            mock.patch("numba.cuda.codegen.CUDACodeLibrary._ensure_cc", return_value=(9, 0)),
            mock.patch("numba.cuda.dispatcher._Kernel.bind"),
        ):
            kernel.compile(signature)
        ir = kernel.inspect_llvm(signature)
        name = re.search(r'define void @"(\w+)"', ir)[1]
        heddle_ptx.run(ir, name, [1], [128], self.x, result, flags=["--optimize"])
        return result

    def test_numba(self):
        from numba import cuda

        def warp_sums(source, result):
            index = cuda.grid(1)
            value = source[index]
            for distance in (16, 8, 4, 2, 1):
                value += cuda.shfl_xor_sync(-1, value, distance)
            result[index] = value

        result = self.run_numba(warp_sums, np.zeros_like(self.x))
        np.testing.assert_allclose(result, np.repeat(self.x.reshape(4, 32).sum(1), 32), rtol=1e-5)

    def test_numba_s_modes_of_shuffles_and_votes(self):
        from numba import cuda

        def modes(source, result):
            index = cuda.grid(1)
            value = source[index]
            result[index] = cuda.shfl_sync(-1, value, 5)
            result[128 + index] = cuda.shfl_up_sync(-1, value, 5)
            result[256 + index] = cuda.shfl_down_sync(-1, value, 5)
            result[384 + index] = cuda.all_sync(-1, index < 40)
            result[512 + index] = cuda.any_sync(-1, index < 40)
            result[640 + index] = cuda.eq_sync(-1, index < 40)
            result[768 + index] = cuda.popc(cuda.ballot_sync(-1, index < 40))

        result = self.run_numba(modes, np.zeros((7, 4, 32), np.float32))
        lane = np.arange(32)
        sources = [0 * lane + 5, np.where(lane < 5, lane, lane - 5), np.where(lane > 26, lane, lane + 5)]
        np.testing.assert_array_equal(result[:3], [self.x.reshape(4, 32)[:, each] for each in sources])
        votes = [[1, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 1], [32, 8, 0, 0]]
        self.assertEqual(result[3:, :, 9].tolist(), votes)

    def test_jax(self):
        dump = {"XLA_FLAGS": f"--xla_dump_to={self.folder}", "JAX_PLATFORMS": "cpu"}
        subprocess.run([sys.executable, "-c", JAX], env=os.environ | dump, capture_output=True, check=True)
        [ir] = [file for file in self.folder.glob("*.ir-with-opt.ll") if "define" in file.read_text()]
        result = np.zeros_like(self.x)
        heddle_ptx.run(
            ir, re.search(r"ptx_kernel void @(\w+)", ir.read_text())[1], [1], [128], self.x, result
        )
        np.testing.assert_allclose(result, np.where(self.x > 0, np.exp(self.x * 0.1), -np.inf), rtol=1e-5)
