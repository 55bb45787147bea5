"""Put random kernels through every strategy, and check what must hold of each build.

- The checker and LLVM's machine verifier pass it, and ptxas accepts it.
- ptx_equiv.py finds it equal to the build with `machine=off`.
- A second run gives the same bytes.
- Debug info changes nothing that the IR stages do, and no instruction unless LLVM's back end does.
- Every access, barrier and call keeps its source line.

heddle, opt and ptxas come from PATH, and the plugin from beside heddle.
"""

import re
import shutil
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import random_kernel
from equivalence import PTX_EQUIV, CheckFailed, assemble, run
from seeded import build, every_strategy, try_seeds

HAS_A_LINE = re.compile(r"(st\.(global|shared|volatile)|ld\.volatile|atom|bar|shfl|vote|call)\S*")


def after_ir_stages(source: Path) -> list[str]:
    """The functions' lines, without debug info."""
    plugin, result = (
        Path(shutil.which("heddle") or "").with_name("libheddle.so"),
        source.with_name("staged.ll"),
    )
    run("opt", f"-load-pass-plugin={plugin}", "-passes=heddle,heddle-late,strip", "-S", source, "-o", result)
    return [line for line in result.read_text().splitlines() if line.startswith("  ")]


def instructions(ptx: Path) -> Iterator[tuple[str, str]]:
    """Each instruction, with its function's registers numbered as they first appear, and its source line."""
    numbers: dict[str, int] = {}
    line = ""

    def renumber(register: re.Match[str]) -> str:
        return f"%{numbers.setdefault(register[0], len(numbers))}"

    for text in ptx.read_text().split(".section")[0].splitlines():
        words = text.split("//")[0].split()
        if "-- End function" in text:
            numbers.clear()
        elif words[:1] == [".loc"]:
            line = words[2]
        elif words and words[-1].endswith(";") and not words[0].startswith("."):
            yield re.sub(r"%(p|r[sdq]?)\d+", renumber, " ".join(words)), line


def code(ptx: Path) -> list[str]:
    return [text for text, _ in instructions(ptx)]


def lines_of_events(ptx: Path) -> Counter[tuple[str, str]]:
    return Counter((kind[0], line) for text, line in instructions(ptx) if (kind := HAS_A_LINE.match(text)))


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise CheckFailed(problem)


def check(seed: int, folder: Path) -> Counter[str]:
    """Return how often each property was put to the test."""
    raw, plain, debug = folder / "raw.ll", folder / "plain.ll", folder / "debug.ll"
    raw.write_text(random_kernel.module(seed))
    run("opt", "-passes=mem2reg", "-S", raw, "-o", plain)
    run("opt", "-passes=debugify", "-S", plain, "-o", debug)
    reference, debug_reference = (
        build(plain, ["machine=off"], folder / "off.ptx"),
        build(debug, ["machine=off"], folder / "debug-off.ptx"),
    )
    require(after_ir_stages(plain) == after_ir_stages(debug), "debug info changed what the IR stages do")
    llvm_ignores_debug_info = code(reference) == code(debug_reference)

    tested = Counter(modules=1)
    for settings in every_strategy(seed):
        try:
            ptx, with_debug = (
                build(plain, settings, folder / "on.ptx"),
                build(debug, settings, folder / "debug-on.ptx"),
            )
            require(
                ptx.read_bytes() == build(plain, settings, folder / "again.ptx").read_bytes(),
                "two runs differ",
            )
            require(lines_of_events(with_debug) == lines_of_events(debug_reference), "a source line was lost")
            if llvm_ignores_debug_info:
                require(code(ptx) == code(with_debug), "debug info changed the instructions")
                tested["with and without debug info"] += 1
            if ptx.read_bytes() != reference.read_bytes():
                assemble(ptx, "sm_90")
                run(sys.executable, PTX_EQUIV, reference, ptx, "--paths=12")
                tested["changed builds"] += 1
        except CheckFailed as failure:
            raise CheckFailed(f"with {' '.join(settings) or 'the defaults'}: {failure}") from None
    return tested


if __name__ == "__main__":
    sys.exit(try_seeds(check, __doc__))
