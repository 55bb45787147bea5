"""Rust's target for NVPTX. RUST_PREFIX names a toolchain with the source of `core`, which is built here."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import heddle_ptx
import numpy as np

MANIFEST = """
[package]
name = "k"
edition = "2024"
[lib]
path = "k.rs"
"""
SOURCE = """
#![no_std]
#![feature(abi_ptx, stdarch_nvptx)]

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn scale(data: *mut f32, factor: f32) {
    unsafe { *data.add(core::arch::nvptx::_thread_idx_x() as usize) *= factor }
}
"""


class RustTest(unittest.TestCase):
    def test_its_ir_compiles_and_runs(self):
        folder, tools = (
            Path(self.enterContext(tempfile.TemporaryDirectory())),
            os.environ["RUST_PREFIX"] + "/bin",
        )
        (folder / "Cargo.toml").write_text(MANIFEST)
        (folder / "k.rs").write_text(SOURCE)
        command = "rustc -Zbuild-std=core --release --target nvptx64-nvidia-cuda -- --emit=llvm-ir=k.ll"
        environment = os.environ | {"RUSTC": f"{tools}/rustc", "RUSTC_BOOTSTRAP": "1"}
        subprocess.run([f"{tools}/cargo", *command.split()], cwd=folder, env=environment, check=True)
        data = np.arange(32, dtype=np.float32)
        heddle_ptx.run(folder / "k.ll", "scale", [1], [32], data, 3.0, flags=["--arch=sm_90"])
        np.testing.assert_array_equal(data, 3 * np.arange(32))
