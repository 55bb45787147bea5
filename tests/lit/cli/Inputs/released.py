"""Holds the heddle on PATH to the interface of a release: its options, its passes and its JSON.

`--record` writes interface.json from a build of that release instead.
"""

import json
import re
import shutil
import subprocess
import sys
from itertools import zip_longest
from pathlib import Path

FOLDER = Path(__file__).with_name("released")
INTERFACE, KERNELS = FOLDER / "interface.json", FOLDER / "kernels.ll"
LOAD = f"-load-pass-plugin={Path(shutil.which('heddle')).with_name('libheddle.so')}"
EXAMPLES = {"N": ["3"], "X[,Y[,Z]]": ["32", "32,4", "32,4,2"], "NAME": ["faults"]}
PATHS = {"dot-sched": ["graphs"], "tuning": ["tuning.json"]}
# Each of these would keep the others from having any work.
ALONE = ["ir", "machine", "only-function", "inject-fault"]
DOCUMENTS = {
    "analyze": ["analyze", KERNELS, "--json"],
    "analyze --why": ["analyze", KERNELS, "--json", "--function=faults", "--why=%low"],
    "check": ["check", KERNELS, "--json"],
    "compile --stats": ["compile", KERNELS, "-o", "k.ptx", "--stats=-"],
    "measure": ["measure", "k.ptx", "--json"],
}


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def opt(element):
    return run("opt", LOAD, "-mcpu=sm_90", f"-passes={element}", KERNELS, "-disable-output")


def fields(command):
    """The path and the type of each value in a document."""
    done = run("heddle", *command)
    found, pending = set(), [("", json.loads(done.stdout or sys.exit(done.stderr)))]
    while pending:
        path, value = pending.pop()
        if isinstance(value, dict):
            pending += [(f"{path}.{name}", inner) for name, inner in value.items()]
        elif isinstance(value, list) and value:
            pending += [(f"{path}[]", inner) for inner in value]
        elif value is not None and value != []:
            found.add(f"{path}: {type(value).__name__}")
    return found


def record():
    options = {}
    for name, form, default in re.findall(
        r"^  ([a-z-]+)=(\S+) \[default: (\S+)\]", run("heddle", "compile", "--help").stdout, re.M
    ):
        values = PATHS.get(name) or EXAMPLES.get(form) or form.split("|")
        options[name] = " ".join(dict.fromkeys(values if form == "PATH" else [*values, default]))
    plugin = Path(LOAD.split("=")[1]).read_bytes()
    # The plugin's strings lie end to end, so every prefix of one may be a name.
    runs = {text.decode() for text in re.findall(rb"heddle(?:(?!heddle)[a-z-]){0,16}", plugin)}
    names = sorted({text[:length] for text in runs for length in range(len("heddle"), len(text) + 1)})
    forms = ["{}", "function({})", "{}<out=out.ptx>", "print<{}>", "require<{}>", "invalidate<{}>"]
    known = [
        name for name in names if any(opt(form.format(name)).returncode == 0 for form in ("{}", "print<{}>"))
    ]
    passes = [form.format(name) for name in known for form in forms if opt(form.format(name)).returncode == 0]
    documents = {name: sorted(fields(command)) for name, command in DOCUMENTS.items()}
    INTERFACE.write_text(
        json.dumps({"options": options, "passes": passes, "fields": documents}, indent=1) + "\n"
    )


def losses():
    interface = json.loads(INTERFACE.read_text())
    settings = {
        name: [f"{name}={value}" for value in values.split()] for name, values in interface["options"].items()
    }
    rounds = [[setting] for name in ALONE for setting in settings.pop(name)]
    rounds += [list(filter(None, round)) for round in zip_longest(*settings.values())]
    for round in rounds:
        command = run("heddle", "compile", KERNELS, "-o", "k.ptx", *(f"--set={setting}" for setting in round))
        llc = run(
            "llc", LOAD, "-mcpu=sm_90", KERNELS, "-o", "k.ptx", *(f"-heddle-{setting}" for setting in round)
        )
        yield from (done.stderr for done in (command, llc) if done.returncode)
    for element in interface["passes"]:
        if (done := opt(element)).returncode:
            yield done.stderr
    for name, command in DOCUMENTS.items():
        for field in sorted(set(interface["fields"][name]) - fields(command)):
            yield f"{name} has lost {field}"


shutil.copy(FOLDER / "tuning.json", ".")
sys.exit(record() if sys.argv[1:] == ["--record"] else "\n".join(losses()) or 0)
