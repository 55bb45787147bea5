"""same_loops.py PLUGIN FILE...: checks that print<heddle-loops> says what LLVM's print<loops> says."""

import difflib
import subprocess
import sys


def loops(plugin: str, printer: str, file: str) -> list[str]:
    # LLVM's printer runs on optnone functions too, and so does Heddle's.
    command = ["opt", "-load-pass-plugin", plugin, f"-passes=print<{printer}>", "-disable-output", file]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    # LLVM notes `llvm.loop.parallel_accesses`, and is silent on irreducible cycles and details.
    return [
        line.replace("Parallel Loop", "Loop")
        for line in lines
        if not line.startswith(("Irreducible", "About"))
    ]


def main(plugin: str, files: list[str]) -> int:
    failed = found = 0
    for file in files:
        expected, ours = (loops(plugin, printer, file) for printer in ("loops", "heddle-loops"))
        found += sum("Loop at depth" in line for line in expected)
        if ours != expected:
            failed += 1
            print(*difflib.unified_diff(expected, ours, file, "heddle", lineterm=""), sep="\n")
    print(f"{found} loops\n{len(files) - failed} passed, {failed} failed")
    return int(failed > 0 or found == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2:]))
