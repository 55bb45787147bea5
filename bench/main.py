"""Compare Heddle with llc and nvcc. Run it through scripts/bench.

By default it builds the workloads, fails unless their outputs agree on the emulator, and prints what
each executes and its estimated time. The static tables need no inputs, and cover a whole corpus.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import accuracy.run
import builds
import compare
import execute
import per_launch
import scale
import summary
from accuracy.figures import error_factor
from compilers import HEDDLE, ROOT, STOCK, STOCK_FLAGS, SWITCHES, Failure, put_tools_on_path, set_flags
from markdown import print_table
from workloads import WORKLOADS
from workloads.model import Size, Workload

RESULTS = ROOT / "target/bench"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    add = parser.add_argument_group("further builds of Heddle's").add_argument
    add("--specialise", action="store_true", help="with each workload's launch file; a table of its own")
    add("--tune", action="store_true", help="with --tune; for workloads, a table of its own")
    add("--promise-block", action="store_true", help="give that flag to --tune")
    add("--each-off", action="store_true", help="without each transformation")
    add(
        "--with",
        dest="extra",
        action="append",
        default=[],
        metavar="NAME=VALUE,...",
        help="with these options",
    )
    add = parser.add_argument_group("workloads").add_argument
    add("pattern", nargs="?", type=re.compile, help="a regular expression for the names of those to run")
    add("--chosen-on", action="store_true", help="leave out all that is held out")
    add("--held-out", action="store_true", help="run only the held-out applications")
    add("--most-time", type=float, metavar="RATIO", help="fail if Heddle's mean time against llc is larger")
    add("--check", action="store_true", help="only compare outputs, under `heddle run --check`")
    add("--keep", action="store_true", help="keep the PTX and the launch files, and say where")
    add("--json", action="store_true", help="print JSON")
    add = parser.add_argument_group("static tables, which each of these selects").add_argument
    add("--static", action="store_true", help="registers, warps, SASS and compile time")
    add("--corpus", choices=["core", "extended"], help="the kernels to use (default: core)")
    add("--strategies", action="store_true", help="add a build with each strategy")
    add("--regions", action="store_true", help="also report on the exact search")
    add("--kernels", action="store_true", help="also list every kernel")
    add("--scale", action="store_true", help="instead, time very large functions")
    add = parser.add_argument_group("the estimate against real GPUs; a pattern chooses sets").add_argument
    add("--accuracy", type=Path, metavar="FOLDER", help="instead, estimate the timings in this folder")
    add("--rows", type=int, default=30, help="of each set (default: 30)")
    add("--calibration", action="store_true", help="take the half of the rows that constants came from")
    add("--most-error", type=float, metavar="FACTOR", help="fail if a set's error factor is larger")
    options = parser.parse_args()
    given = {name for name, value in vars(options).items() if value != parser.get_default(name)}
    of_accuracy = {"accuracy", "rows", "calibration", "most_error"}
    if given & of_accuracy and (not options.accuracy or given - of_accuracy - {"pattern"}):
        parser.error(
            "--accuracy goes with --rows, --calibration, --most-error and a pattern, and they with it"
        )
    options.static |= any(
        [options.corpus, options.strategies, options.regions, options.kernels, options.scale]
    )
    if options.static and given & {"pattern", "chosen_on", "held_out", "most_time", "check", "keep", "json"}:
        parser.error("the arguments for workloads do not go with those for static tables")
    if options.chosen_on and options.held_out:
        parser.error("no workload is both --chosen-on and --held-out")
    if options.check and "most_time" in given:
        parser.error("--most-time needs the estimates, which --check leaves out")
    if options.tune and not options.static and given & {"each_off", "extra", "most_time", "check", "keep"}:
        parser.error(
            "for workloads, --tune goes only with a pattern, --chosen-on, --held-out, "
            "--promise-block and --json"
        )
    if options.specialise and (options.static or given & {"tune", "each_off", "extra", "most_time", "keep"}):
        parser.error("--specialise goes only with a pattern, --chosen-on, --held-out, --check and --json")
    if options.promise_block and (options.static or not options.tune):
        parser.error("--promise-block needs --tune and workloads")
    return options


def new_folder() -> Path:
    """A folder of its own lets several runs go on at once."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="workloads-", dir=RESULTS))


def chosen_workloads(options: argparse.Namespace) -> list[Workload]:
    chosen = [
        workload
        for workload in WORKLOADS
        if (not options.pattern or options.pattern.search(workload.name))
        and not (options.chosen_on and workload.is_held_out)
        and (not options.held_out or workload.is_in_held_out_application)
    ]
    if not chosen:
        raise Failure(f"no workload is chosen, of {', '.join(workload.name for workload in WORKLOADS)}")
    return chosen


def run_workloads(options: argparse.Namespace, heddle_flags: dict[str, list[str]]) -> None:
    workloads, files = chosen_workloads(options), new_folder()
    built = builds.build((workload.source for workload in workloads), heddle_flags, files / "ptx")
    unlike_llc: list[str] = []

    def run(workload: Workload) -> dict[str, execute.Cost] | Failure:
        """A failure's files are kept, so that the command in its message can be run again."""
        start, folder, its_builds = time.perf_counter(), files / workload.name, built[workload.source]
        try:
            if not execute.verify(
                workload, its_builds, folder / "small", ["--check"] if options.check else []
            ):
                unlike_llc.append(workload.name)
            costs = (
                {} if options.check else execute.estimate(workload, its_builds, folder / "full", Size.FULL)
            )
        except Failure as failure:
            sys.stderr.write(f"{workload.name}: FAILED\n{failure}\n")
            return failure
        if not options.keep:
            shutil.rmtree(folder)
        sys.stderr.write(f"{workload.name}: outputs agree ({time.perf_counter() - start:.1f} s)\n")
        return costs

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = dict(zip(workloads, pool.map(run, workloads), strict=True))
    costs = {workload: result for workload, result in results.items() if not isinstance(result, Failure)}
    failures = {workload.name: str(result) for workload, result in results.items() if workload not in costs}
    if options.json:
        print(json.dumps(summary.as_json(costs, list(heddle_flags), failures), indent=1))
    elif not options.check:
        summary.print_tables(costs, list(heddle_flags))
    if failures or options.keep:
        print(f"The PTX and the launch files are in {files}.", file=sys.stderr)
    else:
        shutil.rmtree(files)
    if failures:
        raise Failure(f"{len(failures)} of {len(workloads)} workloads failed: {', '.join(failures)}")
    print(f"The outputs of all {len(workloads)} workloads agree.", file=sys.stderr)
    print(
        f"Those in which stock's bits are not llc's: {', '.join(sorted(unlike_llc)) or 'none'}.",
        file=sys.stderr,
    )
    if options.most_time is not None:
        summary.hold_to(options.most_time, costs)


def run_accuracy(options: argparse.Namespace) -> None:
    sets = accuracy.run.run(options.accuracy, options.pattern, options.rows, options.calibration)
    if options.most_error and (wrong := [it for it in sets if error_factor(sets[it]) > options.most_error]):
        raise Failure(f"the error factor is over {options.most_error} in {', '.join(wrong)}")


def main() -> None:
    options = parse_arguments()
    put_tools_on_path()
    heddle_flags: dict[str, list[str]] = {"heddle": []}
    if options.tune:
        heddle_flags["heddle --tune"] = ["--tune"]
    settings = [f"{switch}=off" for switch in SWITCHES if options.each_off] + options.extra
    if options.accuracy:
        run_accuracy(options)
    elif options.scale:
        print_table(
            "Shape | llc | Time | Memory | IR stage | Against a tenth of the size", scale.rows(HEDDLE)
        )
    elif options.static:
        compare.print_tables(options, heddle_flags, settings)
    elif options.tune or options.specialise:
        flags = ["--tune"] * options.tune + ["--promise-block"] * options.promise_block
        per_launch.run(chosen_workloads(options), flags, new_folder(), options.json, options.check)
    else:
        run_workloads(
            options,
            {STOCK: STOCK_FLAGS} | heddle_flags | {f"heddle {text}": set_flags(text) for text in settings},
        )


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
