"""workload_levels.py [PATTERN]: holds the divergence analysis against the workloads."""

import json
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import builds
from compilers import output, put_tools_on_path
from execute import write_launches
from races import launched_ir
from workloads import WORKLOADS
from workloads.build import Build
from workloads.model import Size, Workload

TOOL = Path(__file__).parents[1] / "tests/tools/levels.py"


def hold(workload: Workload, stock: Build, folder: Path) -> Counter[str]:
    launches, source = write_launches(workload, stock, Size.SMALL, folder), folder / "k.ll"
    source.write_text(launched_ir(workload, launches))
    return Counter(json.loads(output(sys.executable, TOOL, source, launches)))


def main() -> None:
    put_tools_on_path()
    chosen = [w for w in WORKLOADS if re.search("".join(sys.argv[1:]), w.name)]
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(os.cpu_count()) as pool:
        built = builds.build((workload.source for workload in chosen), {}, Path(name, "ptx"))
        held = sum(
            pool.map(lambda w: hold(w, built[w.source]["llc"], Path(name, w.name)), chosen), Counter[str]()
        )
    print(f"{len(chosen)} workloads, " + ", ".join(f"{count} {what}" for what, count in held.items()))


if __name__ == "__main__":
    main()
