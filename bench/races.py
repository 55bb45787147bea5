"""races.py [PATTERN]: removes each barrier of some correct workloads in turn.

Of the races that `heddle run --check` then sees, it counts those that `heddle check` finds: with nothing
but the IR, and with the blocks' shapes. It fails if the first share is under 80%.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
from compilers import HEDDLE, gpu_for, llc, output, put_tools_on_path
from execute import write_launches
from markdown import print_table
from workloads import WORKLOADS
from workloads.build import Build
from workloads.model import Size, Workload

BARRIER = re.compile(r"  (tail )?call void @llvm\.nvvm\.(barrier\.cta\.sync|bar\.warp\.sync)")
LEAST_SHARE = 0.8


def without_each_barrier(ir: str) -> Iterator[str]:
    lines = ir.splitlines(True)
    for number, line in enumerate(lines):
        if BARRIER.match(line):
            yield "".join(lines[:number] + lines[number + 1 :])


def races(ir: Path, *flags: str | Path) -> set[str]:
    done = subprocess.run([HEDDLE, "check", ir, "--json", *flags], capture_output=True, text=True)
    found = [finding for finding in json.loads(done.stdout)["findings"] if finding["kind"] == "shared-race"]
    return {json.dumps([finding["location"], finding["message"]]) for finding in found}


def launched_ir(workload: Workload, launches: Path) -> str:
    """The workload's IR, less the kernels that it does not launch."""
    file, whole = json.loads(launches.read_text()), builds.CORPORA / f"{workload.source}.ll"
    kept = [launch["kernel"] for launch in file["launches"]]
    kept += [array["variable"] for array in file["arrays"].values() if "variable" in array]
    return output(
        "opt", "-passes=internalize,globaldce", f"-internalize-public-api-list={','.join(kept)}", "-S", whole
    )


def try_workload(workload: Workload, stock: Build, folder: Path) -> list[int]:
    """The barriers, the races that running shows, and those that each way of checking finds."""
    launches, source = write_launches(workload, stock, Size.SMALL, folder), folder / "k.ll"
    file = json.loads(launches.read_text())
    shapes = [{key: launch[key] for key in ("kernel", "block")} for launch in file["launches"]]
    (folder / "shapes.json").write_text(json.dumps({"format": 1, "launches": shapes}))
    ir = launched_ir(workload, launches)
    ways: list[list[str | Path]] = [[], ["--launch", folder / "shapes.json"]]
    source.write_text(ir)
    before, counts = [races(source, *flags) for flags in ways], [0, 0, 0, 0]
    for mutant in without_each_barrier(ir):
        source.write_text(mutant)
        output(*llc(*builds.llvm_flags(workload.source))(source, gpu_for(source)), "-o", folder / "k.ptx")
        command: list[str | Path] = [HEDDLE, "run", folder / "k.ptx", "--launch", launches, "--check"]
        # With no PATH it finds no ptxas, and spends no time on an estimate.
        is_seen = (
            " race: " in subprocess.run(command, capture_output=True, text=True, env={"PATH": ""}).stderr
        )
        found = [
            is_seen and bool(races(source, *flags) - old) for flags, old in zip(ways, before, strict=True)
        ]
        counts = [count + more for count, more in zip(counts, [1, is_seen, *found], strict=True)]
    return counts


def main() -> int:
    put_tools_on_path()
    pattern = re.compile(sys.argv[1] if sys.argv[1:] else "")
    chosen = [w for w in WORKLOADS if not w.is_library and not w.known_fault and pattern.search(w.name)]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        built = builds.build((workload.source for workload in chosen), {}, Path(name, "ptx"))
        counts = pool.map(lambda w: try_workload(w, built[w.source]["llc"], Path(name, w.name)), chosen)
        rows = {f"`{w.name}`": row for w, row in zip(chosen, counts, strict=True) if row[0]}
    rows["All"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    headings = "Workload | Barriers | Races seen by running | Found by `check` | Found with the block's shape"
    print_table(headings, [[name, *map(str, row)] for name, row in rows.items()])
    return int(rows["All"][2] < LEAST_SHARE * rows["All"][1])


if __name__ == "__main__":
    sys.exit(main())
