"""Builds the GPU benchmark into one folder, which `python3 FOLDER` runs. No GPU is needed."""

import argparse
import shutil
import sys
from fnmatch import fnmatch
from pathlib import Path

from .build_cuda import build_latency_probes, build_libraries
from .build_triton import build_cubins
from .runner.manifest import Manifest, Workload, digest
from .toolchain import RUNTIME, SM, BuildError, Toolchain, run
from .workloads import CudaRecipe, TritonRecipe, recipes

SIZE_LIMIT = 50 * 2**20
ENTRY = """import sys
from pathlib import Path

from runner.cli import main

sys.exit(main(Path(__file__).parent))
"""


def add_code(bundle: Path, file: Path) -> str:
    shutil.copyfile(file, bundle / "code" / file.name)
    return f"code/{file.name}"


def add_workload(tools: Toolchain, bundle: Path, name: str, recipe: CudaRecipe | TritonRecipe) -> Workload:
    if isinstance(recipe, CudaRecipe):
        files, arguments, launch = build_libraries(tools, recipe.source), recipe.arguments, None
    else:
        files, arguments, launch = build_cubins(tools, name, recipe)
    builds = {compiler: add_code(bundle, file) for compiler, file in files.items()}
    return Workload(name, builds, arguments, launch)


def start_bundle(bundle: Path) -> None:
    """Replaces an earlier bundle, and nothing else, with one that holds only the runner."""
    if (bundle / "runner/manifest.py").exists() and (bundle / "__main__.py").exists():
        shutil.rmtree(bundle)
    if bundle.exists() and any(bundle.iterdir()):
        raise BuildError(f"{bundle} is neither empty nor a bundle")
    runner = Path(__file__).parent / "runner"
    shutil.copytree(runner, bundle / "runner", ignore=shutil.ignore_patterns("__pycache__"))
    (bundle / "__main__.py").write_text(ENTRY)
    (bundle / "code").mkdir()


def bundle_bytes(bundle: Path) -> int:
    return sum(file.stat().st_size for file in bundle.rglob("*") if file.is_file())


def build(tools: Toolchain, bundle: Path, patterns: list[str], is_small: bool) -> Manifest:
    every = recipes(is_small)
    for pattern in patterns:
        if not any(fnmatch(name, pattern) for name in every):
            raise BuildError(f"no workload matches {pattern}; there are {', '.join(every)}")
    start_bundle(bundle)
    for file in [RUNTIME, *build_latency_probes(tools)]:
        add_code(bundle, file)

    workloads, failures = [], {}
    for name, recipe in every.items():
        if any(fnmatch(name, pattern) for pattern in patterns):
            print(name, file=sys.stderr, flush=True)
            try:
                workloads.append(add_workload(tools, bundle, name, recipe))
            except BuildError as error:
                print(error, file=sys.stderr)
                failures[name] = str(error)

    heddle = f"{run([tools.heddle, '--version']).strip()}, SHA-256 {digest(tools.heddle)[:12]}"
    files = {str(f.relative_to(bundle)): digest(f) for f in sorted(bundle.rglob("*")) if f.is_file()}
    versions = tools.versions | {"heddle": heddle}
    manifest = Manifest(SM, versions, tools.heddle_options, is_small, workloads, failures, files)
    manifest.write(bundle)
    if bundle_bytes(bundle) >= SIZE_LIMIT:
        raise BuildError(f"{bundle} has {bundle_bytes(bundle)} bytes; the limit is {SIZE_LIMIT}")
    return manifest


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/gpu-bundle", description=__doc__)
    parser.add_argument("--heddle", type=Path, default=Path("target/release/heddle"), help="the compiler")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="a Heddle option")
    parser.add_argument("--only", action="append", metavar="PATTERN", help="workloads, such as 'cub_*'")
    parser.add_argument("--small", action="store_true", help="small problems, for a sanitizer or a debugger")
    parser.add_argument("--out", type=Path, default=Path("target/gpu-bundle"), help="where the bundle goes")
    parser.add_argument("--cache", type=Path, default=Path("target/gpu-cache"), help="intermediate files")
    options = parser.parse_args()
    if not options.heddle.is_file():
        parser.error(f"{options.heddle} does not exist")
    try:
        tools = Toolchain(options.heddle.resolve(), options.set, options.cache.resolve())
        manifest = build(tools, options.out, options.only or ["*"], options.small)
    except BuildError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"{options.out}: {len(manifest.workloads)} workloads, {bundle_bytes(options.out) / 2**20:.1f} MiB")
    if manifest.build_failures:
        print(f"error: could not build {', '.join(manifest.build_failures)}", file=sys.stderr)
    return 1 if manifest.build_failures else 0


if __name__ == "__main__":
    sys.exit(main())
