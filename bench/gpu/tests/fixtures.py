"""The toolchain and the small bundle that the tests share."""

import functools
from dataclasses import dataclass
from pathlib import Path

from ..build import build
from ..runner.manifest import Manifest
from ..toolchain import Toolchain
from .mock import Outcome, build_mock, run_on_mock

# A library with scratch memory, plain launches, a kernel that works in place, and one that needs more
# than 48 KiB of shared memory.
SAMPLE = ["cub_scan_f64", "fp64_pow", "triton_rope", "triton_matmul"]


@dataclass
class Settings:
    heddle: Path = Path("target/release/heddle")
    cache: Path = Path("target/gpu-cache")
    all: bool = False


settings = Settings()


@functools.cache
def tools() -> Toolchain:
    return Toolchain(settings.heddle.resolve(), [], settings.cache.resolve())


def bundle() -> Path:
    manifest()
    return tools().cache / "test-bundle"


@functools.cache
def manifest() -> Manifest:
    return build(tools(), tools().cache / "test-bundle", ["*"] if settings.all else SAMPLE, is_small=True)


def run(*arguments: str, fault: str = "", folder: Path | None = None) -> Outcome:
    return run_on_mock(build_mock(tools()), folder or bundle(), *arguments, fault=fault)
