"""decodable.py PTX...: checks that the emulator takes every kernel of each file, unless it has `wgmma`.

`heddle run` decodes all launches before it starts the first. They get zeros, so that one soon ends or faults.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any


def launch(name: str, parameters: str, directives: str) -> dict[str, Any]:
    sizes = re.findall(r"\.param[^,]*?\.[a-z](\d+)\s[^,\[]*(?:\[(\d+)\])?", parameters)
    zeros = [{"struct": [{"u8": 0}] * (int(bits) // 8 * int(length or 1))} for bits, length in sizes]
    required = re.search(r"\.reqntid ([\d, ]+)", directives)
    block = [int(size) for size in required[1].split(",")] if required else [1]
    return {"kernel": name, "grid": [1], "block": block, "arguments": zeros}


def check(ptx: Path, folder: Path) -> tuple[int, str | None]:
    """How many kernels it has, and why they were not all taken."""
    launches = [
        launch(*header) for header in re.findall(r"\.entry\s+([\w$]+)\(([^)]*)\)([^{;]*)\{", ptx.read_text())
    ]
    (folder / "launch.json").write_text(json.dumps({"format": 1, "launches": launches}))
    command = ["heddle", "run", str(ptx), "--launch", str(folder / "launch.json"), "--max-instructions=1000"]
    # With no PATH it finds no ptxas, and spends no time on an estimate.
    done = subprocess.run(
        command, executable=shutil.which("heddle"), env={"PATH": ""}, capture_output=True, text=True
    )
    has_started = done.returncode == 0 or re.search(r": launch \d+: ", done.stderr)
    return len(launches), None if has_started else done.stderr.strip()


def main(files: list[Path]) -> int:
    taken = waiting = failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for ptx in files:
            count, refusal = check(ptx, Path(folder))
            if refusal is None:
                taken += count
            elif "cannot run wgmma" in refusal:
                waiting += count
            else:
                print(refusal)
                failed += 1
    print(f"{taken} kernels taken, {waiting} refused for wgmma, {failed} files failed")
    return int(failed > 0 or taken == 0)


if __name__ == "__main__":
    sys.exit(main([Path(name) for name in sys.argv[1:]]))
