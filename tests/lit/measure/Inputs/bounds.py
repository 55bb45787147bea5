"""Holds the estimate to an H100's data sheet and the table of latencies, on kernels that one thing bounds."""

import json
import sys
import unittest
from pathlib import Path

import numpy as np
from harness import KernelTest

SMS, DRAM_BYTES_A_CYCLE = 132, 3.0e12 / 1.98e9
FMA, L1, L2, DRAM = 4, 41, 263, 479


def zeros(length, kind="f32"):
    return {"type": kind, "length": length, "fill": "zeros"}


def ring(lines):
    """One cycle through so many lines of the cache, in random order."""
    order = np.random.default_rng(1).permutation(lines) * 32
    successors = np.zeros(32 * lines, np.uint32)
    successors[order] = np.roll(order, -1)
    return successors


class Bounds(KernelTest):
    source = Path(__file__).with_suffix(".cu")
    uses_ptxas = True
    flags = ("-mllvm", "-unroll-runtime=false")

    def measure(self, kernel, grid, block, **arguments):
        launch = self.launch_file(kernel, grid, block, arguments)
        done = self.heddle("measure", self.ptx, "--kernel", kernel, "--launch", launch, "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)["launches"][0]

    def expect(self, cycles, bound, *words, **arguments):
        launch = self.measure(*words, **arguments)
        ratio = launch["estimated_cycles"] / cycles
        print(f"{words}: {ratio:.3f} of {cycles:.0f} cycles, {launch['bound']}", file=sys.stderr)
        self.assertLess(abs(ratio - 1), 0.25)
        self.assertEqual(launch["bound"], bound)

    def test_dram(self):
        n = 2**26
        copy = 8 * n / DRAM_BYTES_A_CYCLE
        self.expect(copy, "dram", "copy", n // 256, 256, to=zeros(n), source=zeros(n))
        self.expect(copy, "dram", "copy_by_strides", 8 * SMS, 256, to=zeros(n), source=zeros(n), n=n // 4)
        self.expect(copy * 9 / 16, "dram", "sparse_read", n // 2048, 256, to=zeros(n), source=zeros(n))

    def test_blocks_that_are_far_apart_in_the_sample_share_rows_in_the_cache(self):
        n, width = 2**26, 8192
        arrays = {"to": zeros(n + 2 * width), "source": zeros(n + 2 * width)}
        self.expect(8 * n / DRAM_BYTES_A_CYCLE, "dram", "stencil", n // 256, 256, **arrays, width=width)

    def test_fma_chains(self):
        self.expect(6400 * FMA, "latency", "fma_chain", 1, 32, out=zeros(8), n=100)
        warps = 4 * 64
        self.expect(640 * warps / 4, "issue", "fma_chain", SMS * warps // 8, 256, out=zeros(8), n=10)
        self.expect(640 * warps / 2, "fp64", "double_chain", SMS * warps // 8, 256, out=zeros(8, "f64"), n=10)
        self.expect(640 * warps * 2, "special", "special", SMS * warps // 8, 256, out=zeros(8), n=640)

    def test_a_block_takes_as_long_as_its_slowest_warp(self):
        self.expect(6400 * FMA, "latency", "one_slow_warp", 1, 256, out=zeros(8), n=100)

    def test_diverged_lanes_take_turns(self):
        self.expect(2 * 6400 * FMA, "latency", "lanes_apart", 1, 32, out=zeros(8), n=100)

    def test_pointer_chases(self):
        out = zeros(1, "u32")
        self.expect(20_000 * L1, "latency", "chase", 1, 1, ring=ring(32), out=out, n=20_000)
        self.expect(200_000 * L2, "latency", "chase", 1, 1, ring=ring(8192), out=out, n=200_000)
        self.expect(20_000 * DRAM, "latency", "chase", 1, 1, ring=ring(2**19), out=out, n=20_000)

    def test_bank_conflicts(self):
        for stride, wavefronts in [(32, 32), (4, 4), (33, 1)]:
            arguments = {"out": zeros(1), "n": 512, "stride": stride}
            self.expect(512 * 64 * wavefronts, "shared", "conflicts", 8 * SMS, 256, **arguments)

    def test_counts_follow_what_ptxas_unrolls(self):
        """A long loop has little more than a load and a sum for each trip; a short one cannot use copies."""

        def instructions(n):
            return self.measure("unrolled_later", 1, 32, out=zeros(32), x=zeros(2**16), n=n)[
                "sass_instructions"
            ]

        self.assertTrue(2 <= (instructions(2048) - instructions(1024)) / 1024 < 4)
        self.assertGreater(instructions(3) - instructions(2), 4)

    def test_data_that_is_read_again_has_left_the_cache(self):
        arguments = {"out": zeros(2**19), "x": zeros(2**25), "n": 2**23, "rounds": 3}
        self.expect(3 * 2**27 / DRAM_BYTES_A_CYCLE, "dram", "passes", 8 * SMS, 256, **arguments)

    def test_stacks_that_no_cache_holds(self):
        self.expect(8 * SMS * 256 * 2048 / DRAM_BYTES_A_CYCLE, "dram", "large_stack", 8 * SMS, 256, n=512)

    def test_constants_are_served_one_address_at_a_time(self):
        self.expect(64 * 64 * 32, "l1", "scattered_constants", 8 * SMS, 256, out=zeros(2**19), n=64)

    def test_two_copies_in_flight_halve_the_wait(self):
        self.expect(1000 * DRAM / 2, "latency", "double_buffered", 1, 32, x=zeros(32_000), n=1000)

    def test_the_last_block_is_always_sampled(self):
        """Its instructions are priced at the mean of all blocks', so the figure is rough."""
        cycles = self.measure("last_block", 5000, 32, out=zeros(8), n=100)["estimated_cycles"]
        self.assertTrue(1 <= cycles / (6400 * FMA) < 2, cycles)

    def test_a_call_through_a_pointer(self):
        self.expect(6400 * FMA, "latency", "through_pointer", 1, 32, out=zeros(8), n=50)

    def test_the_emulator_s_own_waiting_is_not_taken_for_work(self):
        self.assertLess(
            self.measure("grid_barrier", 64, 64, arrived=zeros(1, "i32"))["estimated_microseconds"], 5
        )

    def test_a_sample_agrees_with_the_whole(self):
        arguments = {"to": zeros(2**20), "source": zeros(2**20)}
        sampled = self.measure("copy", 4096, 256, **arguments)
        whole = self.execute("copy", 4096, 256, "--json", **arguments).launch
        self.assertLess(sampled["sampled_blocks"], whole["sampled_blocks"])
        for field in ("warp_instructions", "global_sectors", "sass_instructions", "estimated_cycles"):
            self.assertAlmostEqual(sampled[field] / whole[field], 1, delta=0.01)


unittest.main()
