"""Holds the build of each .ll or .cu file that is named to the `WANT` lines in its comments."""

import re
import sys
import tempfile
from pathlib import Path

from harness import finish
from trials import USUAL, measure, output_of

# CUDA's own headers take seconds to read.
CLANG = [
    "clang",
    "-O3",
    "-w",
    "-S",
    "-emit-llvm",
    "--cuda-device-only",
    "--cuda-gpu-arch=sm_90",
    "-nocudainc",
    "-nocudalib",
    "-o",
    "-",
]
CLANG += [
    "--cuda-feature=+ptx88",
    "-include",
    "__clang_cuda_builtin_vars.h",
    "-DatomicAdd=__nvvm_atom_add_gen_f",
]
CLANG += [f"-D__{name}__=__attribute__(({name}))" for name in ("global", "shared")]


def unmet(path):
    with tempfile.TemporaryDirectory() as folder:
        USUAL.build(output_of(*CLANG, path) if path.suffix == ".cu" else path.read_text(), folder)
        ptx = Path(folder, "heddle.ptx")
        code, [kernel] = ptx.read_text(), measure(ptx).values()
    for kind, text in re.findall(r"^(?:;|//) WANT-([A-Z-]+): (.*)$", path.read_text(), re.M):
        if kind in ("PTX", "NO-PTX"):
            holds = bool(re.search(text, code)) == (kind == "PTX")
        else:
            holds = kernel[{"SASS-AT-MOST": "instructions", "STACK-AT-MOST": "stack_bytes"}[kind]] <= int(
                text
            )
        if not holds:
            yield f"{path.name}: WANT-{kind}: {text}"


finish(*(unmet(Path(name)) for name in sys.argv[1:]))
