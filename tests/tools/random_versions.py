"""Specialise random kernels for one launch each, and run that and three others: the bits must be stock's.

The kernels are those of random_nests.py, some with their numbers in a structure, and with floating point.
A launch is the first with one thing changed, or else wholly another. Of every three seeds, one goes by the
emulator's counts, and one gets facts that Heddle would not have chosen. No kernel may lose the largest block.
heddle, opt and ptxas come from PATH.
"""

import copy
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import nest_kernel
from equivalence import CheckFailed, run
from execution import execute
from random_nests import KERNELS, TIDYING
from seeded import try_seeds

FIRST_NUMBER, LARGEST_BLOCK_REGISTERS = 4, 64
# What a guard with each kind of fact has.
KINDS = {
    "a value": r"=-?\d+\b(?![\^n])",
    "a power of two": r"=2\^n",
    "a multiple": r"=\d+n",
    "a range": "[<>]=",
    "a field": r"\+\d+:",
    "arrays apart": "=read:",
}


class Kernel(nest_kernel.Kernel):
    def __init__(self, name: str, rng: random.Random) -> None:
        super().__init__(name, rng)
        self.has_structure = rng.random() < 0.3

    def statement(self, loops: list[nest_kernel.Loop], is_uniform: bool) -> None:
        if self.rng.random() > 0.15:
            return super().statement(loops, is_uniform)
        numbers = self.rng.choices(nest_kernel.NUMBERS + [loop.counter for loop in loops], k=2)
        a, b = (self.emit(f"sitofp i32 {number} to float") for number in numbers)
        own = self.emit(f"uitofp i32 {self.emit('load i32, ptr %sum')} to float")
        root = self.emit(f"call afn float @llvm.sqrt.f32(float {b})")
        term = self.rng.choice([a, self.emit(f"fdiv afn float {a}, {root}")])
        total = self.emit(f"fadd contract float {self.emit(f'fmul contract float {own}, {term}')}, {b}")
        return self.mix(self.emit(f"bitcast float {total} to i32"))

    def text(self) -> str:
        text, numbers = super().text(), nest_kernel.NUMBERS
        if not self.has_structure:
            return text
        loads = "".join(
            f"\n{name}.at = getelementptr i32, ptr %numbers, i64 {index}\n{name} = load i32, ptr {name}.at"
            for index, name in enumerate(numbers)
        )
        text = text.replace(", ".join(f"i32 {name}" for name in numbers), "ptr byval([5 x i32]) %numbers")
        return text.replace("%base = ", f"{loads}\n%base = ", 1)

    def launches(self, arrays: dict[str, Any]) -> list[dict[str, Any]]:
        rng = self.rng
        others = [self.launch(number, arrays) for number in range(1, nest_kernel.LAUNCHES)]
        first = self.launch(0, arrays) if rng.random() < 0.5 else others[0]
        near = []
        for number, other in enumerate(others):
            launch, out = copy.deepcopy(first), f"{self.name}_near{number}"
            given, own = launch["arguments"], first["arguments"][1]["array"]
            arrays[out] = arrays[own]
            for pointer in given[:2]:
                pointer["array"] = out if pointer["array"] == own else pointer["array"]
            match rng.choice(["number", "number", "offset", "overlap", "grid", "all"]):
                case "number":
                    index = rng.randrange(FIRST_NUMBER, len(given))
                    for at in [index, 2] if index == FIRST_NUMBER else [index]:
                        given[at] = other["arguments"][at]
                case "offset":
                    given[rng.randrange(2)]["offset"] = rng.choice([4, 8, 16])
                case "overlap" if not self.restricted:
                    given[0]["array"] = out
                case "grid":
                    launch["grid"] = [1]
                case _:
                    launch = other
            near.append(launch)
        launches = [copy.deepcopy(launch) for launch in [first, *near]]
        for launch in launches if self.has_structure else []:
            launch["arguments"][FIRST_NUMBER:] = [{"struct": launch["arguments"][FIRST_NUMBER:]}]
        return launches


def odd_guards(rng: random.Random) -> str:
    """Each is true of many launches. A kernel ignores the facts that do not fit it."""
    facts = ["arg0=16n", "arg1=8n", "arg2>=1", "block.x=4", "block.x<=8", "grid.x<=2", "grid.x=2^n"]
    claims = [["=8", "<=9", ">=1", "=4n"], ["=2", "<=3", ">=0"], ["=2^n", "=8", ">=2"], ["=0", "<=5"], ["=0"]]
    for index, own in enumerate(claims):
        facts += [f"arg{FIRST_NUMBER + index}{it},arg{FIRST_NUMBER}+{4 * index}:4{it}" for it in own]
    facts += [f"block.x=4,grid.x<=2,arg0=read:{size},arg1=written:{size}" for size in (64, 8100, 8192)]
    return "/".join(",".join(rng.sample(facts, rng.randint(1, 6))) for _ in range(2))


def registers(ptx: Path) -> dict[str, int]:
    command = ["ptxas", "-arch=sm_90", "-v", str(ptx), "-o", os.devnull]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {name: int(count) for name, count in re.findall(r"(?s)function '(\w+)'.*?Used (\d+) reg", said)}


def check(seed: int, folder: Path) -> Counter[str]:
    rng, arrays = random.Random(seed), dict[str, Any]()
    source, remarks = folder / "kernels.ll", folder / "remarks.yaml"
    kernels = [Kernel(f"k{number}", rng) for number in range(KERNELS)]
    source.write_text('target triple = "nvptx64-nvidia-cuda"\n' + "".join(it.text() for it in kernels))
    run("opt", "-O3" if seed % 2 else f"-passes={TIDYING}", "-mcpu=sm_90", "-S", source, "-o", source)
    launches = [kernel.launches(arrays) for kernel in kernels]
    for name, count in [("known", 1), ("all", nest_kernel.LAUNCHES)]:
        listed = [launch for own in launches for launch in own[:count]]
        (folder / f"{name}.json").write_text(json.dumps({"format": 1, "arrays": arrays, "launches": listed}))

    run("heddle", "compile", source, "--set=optional=off", "-o", folder / "stock.ptx")
    known = folder / "known.json"
    way = [f"--set=launch={known}", f"--launch={known}", f"--set=assume={odd_guards(rng)}"][seed % 3]
    command = ["heddle", "compile", str(source), way, "--set=strict=on", f"--remarks={remarks}"]
    # With no ptxas every version stays.
    environment = os.environ | {"HEDDLE_PTXAS": str(folder / "none")}
    done = subprocess.run([*command, "-o", folder / "heddle.ptx"], env=environment, capture_output=True)
    if done.returncode:
        raise CheckFailed(done.stderr.decode()[:4000])
    stock, own = (
        execute(folder / f"{it}.ptx", folder / "all.json", folder / it) for it in ("stock", "heddle")
    )
    if wrong := sorted(name for name in stock if stock[name] != own[name]):
        raise CheckFailed(f"{', '.join(wrong)} differ from stock's")
    before, after = (registers(folder / f"{it}.ptx") for it in ("stock", "heddle"))
    if grown := [name for name in after if before[name] <= LARGEST_BLOCK_REGISTERS < after[name]]:
        raise CheckFailed(f"a block of 1,024 no longer fits {', '.join(grown)}")
    said = re.findall(r"Function: +(\w+)\nArgs:\n.*a version for (\S+)", remarks.read_text())
    kinds = {
        (kernel, kind) for kernel, guard in said for kind, text in KINDS.items() if re.search(text, guard)
    }
    counts = Counter({"kernels": KERNELS, "specialised": len({kernel for kernel, _ in said})})
    return counts + Counter(f"for {kind}" for _, kind in kinds)


if __name__ == "__main__":
    sys.exit(try_seeds(check, __doc__, "specialised"))
