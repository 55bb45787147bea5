"""Builds mock_cuda.cpp, and runs a bundle on it."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus import CUDA

from ..toolchain import Command, Toolchain


@dataclass
class Outcome:
    status: int
    output: str
    results: dict[str, Any]
    launches: list[dict[str, Any]]

    @property
    def workloads(self) -> dict[str, dict[str, Any]]:
        return {workload["name"]: workload for workload in self.results["workloads"]}


def build_mock(tools: Toolchain) -> Path:
    """A folder in which one library stands under the names of both the driver and the runtime."""
    source = Path(__file__).with_name("mock_cuda.cpp")
    (tools.cache / "mock").mkdir(exist_ok=True)
    command: Command = [
        "g++", "-std=c++17", "-O1", "-shared", "-fPIC", f"-I{CUDA}/include", source, "-o", "{out}",
        "-Wl,-soname,libcudart.so.13,--default-symver",
    ]  # fmt: skip
    library = tools.step("mock/libcudart.so.13", command, [source])
    if not (driver := library.with_name("libcuda.so.1")).is_symlink():
        driver.symlink_to(library.name)
    return library.parent


def run_on_mock(mock: Path, bundle: Path, *arguments: str, fault: str = "") -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        log, results = Path(folder, "launches"), Path(folder, "gpu-results.json")
        # No PATH and no PYTHONPATH: the bundle may need no compiler and nothing from the repository.
        environment = {"LD_LIBRARY_PATH": str(mock), "MOCK_LOG": str(log), "MOCK_FAULT": fault}
        if inherited := os.environ.get("LD_LIBRARY_PATH"):
            environment["LD_LIBRARY_PATH"] += f":{inherited}"
        done = subprocess.run(
            [sys.executable, "-B", bundle.resolve(), "--repeats=2", *arguments],
            cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        )  # fmt: skip
        return Outcome(
            done.returncode,
            done.stdout,
            json.loads(results.read_text()) if results.exists() else {},
            [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else [],
        )
