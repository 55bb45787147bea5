"""Check that the machine stage keeps the meaning of IR files.

Each file is compiled with `machine=off`, with the defaults and with random schedules. For every
build, the checker must reject no plan, ptxas must accept the PTX, and ptx_equiv.py must find it
equal to the first. heddle, ptxas, llc and FileCheck come from PATH.
"""

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path

PTX_EQUIV = Path(__file__).with_name("ptx_equiv.py")


class CheckFailed(Exception):
    """A command failed; the message has its output."""


def run(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise CheckFailed(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}"[:4000])
    return done.stdout


def gpu_for(source: Path) -> str:
    text = source.read_text(errors="replace")
    if "tcgen05" in text:
        return "sm_100a"
    return "sm_90a" if "wgmma" in text or "setmaxnreg" in text else "sm_90"


def assemble(ptx: Path, gpu: str) -> None:
    run("ptxas", "-arch", gpu, ptx, "-o", ptx.with_suffix(".cubin"))


def stock_tools_accept(source: Path, gpu: str, ptx: Path) -> bool:
    """Whether llc, given no triple or an NVPTX one, makes PTX of the file that ptxas accepts."""
    default_triple = [] if "target triple" in source.read_text() else ["-mtriple=nvptx64-nvidia-cuda"]
    try:
        run("llc", "-O3", f"-mcpu={gpu}", "-mattr=+ptx88", *default_triple, source, "-o", ptx)
        assemble(ptx, gpu)
    except CheckFailed:
        return False
    return True


def check(source: Path, options: argparse.Namespace, folder: Path) -> bool:
    """Return whether the file was checked, or raise CheckFailed."""
    gpu, reference, candidate = gpu_for(source), folder / "reference.ptx", folder / "candidate.ptx"
    if options.only_accepted and not stock_tools_accept(source, gpu, reference):
        return False

    def build(output: Path, settings: list[str]) -> None:
        flags = [f"--set={setting}" for setting in ["strict=on", *options.set, *settings]]
        run("heddle", "compile", source, "--arch", gpu, "--ptx-version", "8.8", "-o", output, *flags)

    build(reference, ["machine=off"])
    seen = set()
    shuffles = [["scheduler=random", f"seed={seed}"] for seed in range(1, options.seeds + 1)]
    for settings in [[], *shuffles]:
        build(candidate, settings)
        if (text := candidate.read_bytes()) in seen:
            continue
        seen.add(text)
        try:
            assemble(candidate, gpu)
            if text != reference.read_bytes():
                run(sys.executable, options.tool, reference, candidate, f"--paths={options.paths}")
            if options.filecheck:
                run("FileCheck", source, "--input-file", candidate)
        except CheckFailed as failure:
            raise CheckFailed(f"with {' '.join(settings) or 'the defaults'}: {failure}") from None
    if options.filecheck and len(seen) < 2:
        raise CheckFailed("no seed changed the order, so the test shows nothing")
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=12, help="random schedules per file")
    parser.add_argument("--paths", type=int, default=128, help="paths per function")
    parser.add_argument("--set", action="append", default=[], help="a Heddle option for every build")
    parser.add_argument("--tool", type=Path, default=PTX_EQUIV, help="another copy of ptx_equiv.py")
    parser.add_argument("--filecheck", action="store_true", help="run each file's CHECK lines on each build")
    parser.add_argument("--only-accepted", action="store_true", help="pass over what llc or ptxas rejects")
    options = parser.parse_args()

    def verdict(source: Path) -> str:
        with tempfile.TemporaryDirectory() as folder:
            try:
                return "passed" if check(source, options, Path(folder)) else "skipped"
            except CheckFailed as failure:
                print(f"{source}: {failure}", flush=True)
                return "failed"

    with ThreadPoolExecutor(cpu_count()) as pool:
        verdicts = list(pool.map(verdict, options.files))
    print(", ".join(f"{verdicts.count(kind)} {kind}" for kind in ("passed", "failed", "skipped")))
    return int("failed" in verdicts or "passed" not in verdicts)


if __name__ == "__main__":
    sys.exit(main())
