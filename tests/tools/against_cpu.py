"""Look for miscompiles: random programs must leave the same bits in the emulator as on the CPU.

A program differs if its results do, or if it faults in the emulator. That is no failure if Heddle warned
about the program, so those are counted apart. Nor is a refusal, where a tool crashes on a program or rejects
it. heddle, llc, opt, lli and clang come from PATH, and the plugin from beside heddle.
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from programs.data import difference
from programs.machines import Module, Refused, Target, build_oracle
from programs.program import Program, generate


@dataclass(frozen=True)
class Verdict:
    kind: str  # "same", "differing", "faulting", "warned" or "refused"
    detail: str = ""


def verdict_on(refusal: Refused, was_warned: bool) -> Verdict:
    lines = [line for line in refusal.message.splitlines() if line and not line.startswith("PLEASE")]
    if refusal.tool == "heddle run" and re.search(r"\bthread\b", refusal.message):
        return Verdict("warned" if was_warned else "faulting", "\n".join(lines[:3]))
    return Verdict("refused", f"{refusal.tool}: {' '.join(lines[:1])[:200]}")


class Tester:
    def __init__(self, target: Target, folder: Path) -> None:
        self.target = target
        self.folder = folder / "module"
        self.oracle = build_oracle(folder)

    def judge(self, programs: list[Program], keep: Path | None = None) -> list[Verdict]:
        """Splits the batch until each program that stops a tool is alone."""
        verdicts: list[Verdict] = []
        pending = [programs]
        while pending:
            if not (batch := pending.pop()):
                continue
            module = Module(batch, self.folder)
            try:
                verdicts += self.compare(batch, module)
            except Refused as refusal:
                if len(batch) > 1:
                    named = re.search(r"\bp(\d+)(\b|_)", refusal.message)
                    at = min(int(named[1]), len(batch) - 1) if named else len(batch) // 2
                    pending += (
                        [batch[at + 1 :], [batch[at]], batch[:at]] if named else [batch[at:], batch[:at]]
                    )
                    continue
                verdicts.append(verdict_on(refusal, bool(module.warned)))
            if keep:
                shutil.copytree(self.folder, keep / f"{batch[0].seed}-{batch[-1].seed}", dirs_exist_ok=True)
        return verdicts

    def compare(self, programs: list[Program], module: Module) -> list[Verdict]:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir()
        actual, expected = module.in_emulator(self.target), module.on_cpu(self.oracle)
        details = map(difference, programs, expected, actual)
        return [
            Verdict("warned" if number in module.warned else "differing", detail)
            if detail
            else Verdict("same")
            for number, detail in enumerate(details)
        ]

    def shrink(self, program: Program, verdict: Verdict) -> tuple[Program, Verdict]:
        """Takes the smallest variant that fails in the same way, until there is none."""
        for variants in (Program.parts, Program.simplifications):
            while smaller := [one for one in variants(program) if one.size < program.size]:
                judged = zip(smaller, self.judge(smaller), strict=True)
                failing = [(one, outcome) for one, outcome in judged if outcome.kind == verdict.kind]
                if not failing:
                    break
                program, verdict = min(failing, key=lambda pair: pair[0].size)
                if variants is Program.parts:
                    break
        return program, verdict


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=200, help="how many seeds, each one program")
    parser.add_argument("--batch", type=int, default=50, help="programs in a module")
    parser.add_argument(
        "--compiler", choices=["llc", "plugin", "heddle"], default="llc", help="`plugin` is llc with Heddle"
    )
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("-O", dest="level", type=int, choices=range(4), default=3, help="llc's level")
    parser.add_argument("--ptxas", action="store_true", help="also have ptxas assemble each module")
    parser.add_argument("--skip", metavar="REGEX", help="leave out the programs whose IR has this")
    parser.add_argument("--no-shrink", action="store_true", help="print failures as they were generated")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy each module's files here")
    options = parser.parse_args()
    if options.compiler == "heddle" and options.level != 3:
        parser.error("-O is for llc, with or without the plugin")
    return options


def main() -> int:
    options = parse_options()
    target = Target(options.compiler, options.arch, options.level, options.ptxas)
    seeds, counts = range(options.first, options.first + options.count), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        tester = Tester(target, Path(folder))
        for start in range(0, len(seeds), options.batch):
            programs = [generate(seed) for seed in seeds[start : start + options.batch]]
            if options.skip:
                programs = [one for one in programs if not re.search(options.skip, one.text("p"))]
            for program, verdict in zip(programs, tester.judge(programs, options.keep), strict=True):
                counts[verdict.kind] += 1
                if verdict.kind == "refused":
                    print(f"seed {program.seed} refused by {verdict.detail}", flush=True)
                elif verdict.kind == "warned":
                    print(f"seed {program.seed} is wrong, as Heddle warned", flush=True)
                elif verdict.kind != "same":
                    if not options.no_shrink:
                        program, verdict = tester.shrink(program, verdict)
                    print(f"seed {program.seed} differs: {program.outline}")
                    print(f"  {verdict.detail}\n{program.text('p')}", flush=True)
    differing = counts["differing"] + counts["faulting"]
    others = f"{counts['warned']} wrong after a warning, {counts['refused']} refused"
    print(f"{counts.total()} programs run, {differing} differing, {others}")
    return int(differing > 0 or counts["same"] == 0)


if __name__ == "__main__":
    sys.exit(main())
