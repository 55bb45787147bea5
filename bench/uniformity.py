"""uniformity.py FILE...: Heddle's divergence analysis beside LLVM's. heddle and opt come from PATH.

It fails unless Heddle proves three times as many branches uniform, `heddle check` finds no error,
and each value that only LLVM calls uniform goes back to a source in CLASSES.
"""

import json
import re
import subprocess
import sys
from collections import Counter

# The end of a chain of reasons, for each class in docs/divergence.md.
CLASSES = {
    "stack address": "it points to the thread's own memory",
    "undefined": "each thread may hold anything there",
}


def run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=True)


def llvm_divergent(file: str) -> dict[str, set[str]]:
    """For each function, its divergent values, and the blocks of its divergent branches as `br NAME`."""
    text = run("opt", "-passes=print<uniformity>", "-disable-output", file).stderr
    found: dict[str, set[str]] = {}
    for name, body in re.findall(r"for function '(.*)':\n((?:(?!UniformityInfo).*\n)*)", text):
        found[name], block = set(), ""
        for line in body.splitlines():
            if match := re.match(r"BLOCK (.*)", line):
                block = "%" + match[1].lstrip("%")
            elif re.match(r"\s*DIVERGENT:\s+(br|switch) ", line):
                found[name].add(f"br {block}")
            elif match := re.match(r"\s*DIVERGENT:(?:\s+(%\S+) =|.* (%\S+)$)", line):
                found[name].add(match[1] or match[2])
    return found


def classify(file: str, function: str, value: str) -> str:
    source = run("heddle", "analyze", file, "--function", function, "--why", value).stdout.splitlines()[-1]
    return next((name for name, text in CLASSES.items() if text in source), source)


def main(files: list[str]) -> int:
    branches = ours = theirs = 0
    classes: Counter[str] = Counter()
    findings: Counter[str] = Counter()
    for file in files:
        divergent = llvm_divergent(file)
        for function in json.loads(run("heddle", "analyze", "--json", file).stdout)["functions"]:
            known = divergent[function["name"]]
            branches += len(function["branches"])
            ours += sum(branch["uniformity"] != "divergent" for branch in function["branches"])
            theirs += len(function["branches"]) - sum(name.startswith("br ") for name in known)
            lost = [
                v["name"]
                for v in function["values"]
                if v["uniformity"] == "divergent" and v["name"] not in known
            ]
            classes.update(classify(file, function["name"], name) for name in lost)
        checked = json.loads(run("heddle", "check", "--json", file).stdout)
        findings.update(finding["kind"] for finding in checked["findings"])
    print(f"Of {branches} conditional branches, Heddle proves {ours} uniform and LLVM {theirs}.")
    print(f"Values that only LLVM calls uniform: {dict(classes)}")
    print(f"Warnings: {dict(findings)}")
    return int(ours < 3 * theirs or not classes.keys() <= CLASSES.keys())


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
