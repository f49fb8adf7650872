"""Measures Lockstep against its targets. Each figure is a ratio to a baseline taken beside it."""

import argparse
import functools
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parent.parent))

from cases import Case, load_cases
from python_environments import python_with

LARGE_SOURCE = Path(__file__).parent.resolve() / "large.cpp"


@dataclass(frozen=True)
class Cost:
    wall: float
    # Of the whole process tree, Lockstep's own work included.
    cpu: float


@dataclass(frozen=True)
class Row:
    measure: str
    baseline: str
    lockstep: str
    result: str
    target: str
    met: bool


def tool(name: str) -> str:
    """Debian's LLVM 22, or else the environment's."""
    return shutil.which(f"{name}-22") or name


def cost_of(work: Callable[[], object]) -> Cost:
    def cpu() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = Cost(time.monotonic(), cpu())
    work()
    return Cost(time.monotonic() - start.wall, cpu() - start.cpu)


def check(folder: Path, options: Sequence[str], command: Sequence[str]) -> dict[str, Any]:
    database = ["--db", str(folder.parent / "bench.db")]
    result = subprocess.run(
        [os.environ["LOCKSTEP_BIN"], "check", *database, "--json", "-", *options, "--", *command],
        cwd=folder,
        capture_output=True,
        check=False,
    )
    report: dict[str, Any] = json.loads(result.stdout)
    if report["verdict"] not in ("DETERMINISTIC", "NONDETERMINISTIC"):
        sys.exit(f"bench: {' '.join(command)}: {report['summary']}")
    return report


def side_by_side(
    folder: Path, options: Sequence[str], command: Sequence[str], rounds: int
) -> tuple[list[Cost], list[Cost], int]:
    """The costs of two bare runs and of a check with two, in turn; and the stages compared."""
    bare, checked, reports = [], [], []
    for _ in range(rounds):
        bare.append(
            cost_of(lambda: [subprocess.run(command, cwd=folder, check=True) for _ in range(2)])
        )
        checked.append(
            cost_of(lambda: reports.append(check(folder, ["--runs", "2", *options], command)))
        )
    return bare, checked, reports[0]["stages_compared"]


def ratio_row(
    measure: str, bare: list[float], checked: list[float], limit: float | None, unit: str = "s"
) -> Row:
    ratio = statistics.median(b / a for a, b in zip(bare, checked, strict=True))
    digits = 2 if unit == "s" else 0
    medians = [f"{statistics.median(values):.{digits}f} {unit}" for values in (bare, checked)]
    target = "" if limit is None else f"at most {limit}"
    return Row(measure, medians[0], medians[1], f"{ratio:.2f}", target, ratio <= (limit or ratio))


def tracing(folder: Path, rounds: int) -> list[Row]:
    front_end = [tool("clang++"), "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
    subprocess.run([*front_end, LARGE_SOURCE, "-o", "large.bc"], cwd=folder, check=True)
    command = [tool("opt"), "-O2", "large.bc", "-o", "out.bc"]
    bare, checked, stages = side_by_side(folder, ["--vary", "none", "--jobs", "1"], command, rounds)
    measure = f"CPU of opt -O2, {stages:,} stages hashed"
    return [ratio_row(measure, [c.cpu for c in bare], [c.cpu for c in checked], 1.3)]


def parallel(folder: Path, rounds: int) -> list[Row]:
    command = [tool("clang++"), "-O1", "-c", str(LARGE_SOURCE), "-o", "out.o"]
    bare, checked, _ = side_by_side(folder, ["--jobs", "2"], command, rounds)
    measure = "Wall time of 2 runs of clang++, on 2 cores"
    return [ratio_row(measure, [c.wall for c in bare], [c.wall for c in checked], 0.75)]


# Runs a script, and leaves a file as long as its peak memory in KiB: a check reports sizes.
PEAK_MEMORY = """
import resource, runpy, sys
runpy.run_path(sys.argv[1], run_name="__main__")
open("peak.log", "w").truncate(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


def python(folder: Path, rounds: int) -> list[Row]:
    """Two runs at a time on both sides, so that they share the machine in the same way."""
    case = next(case for case in load_cases() if case.name == "bench-gt-big")
    case.copy_to(folder)
    command = [str(python_with(case.pins)), "-W", "ignore", "-c", PEAK_MEMORY, *case.command[1:]]
    cpu: dict[str, list[float]] = {"bare": [], "none": [], "run": []}
    memory: dict[str, list[float]] = {"bare": [], "none": [], "run": []}

    def measure(vary: str) -> None:
        if vary == "bare":
            processes = [subprocess.Popen(command, cwd=folder) for _ in range(2)]
            if any(process.wait() for process in processes):
                sys.exit(f"bench: {case.name} failed")
            kilobytes = (folder / "peak.log").stat().st_size
        else:
            options = ["--vary", vary, "--runs", "2", "--jobs", "2", "--no-explain"]
            report = check(folder, [*options, "--output", "peak.log"], command)
            kilobytes = max(int(run["outputs"][0]["size"]) for run in report["runs"])
        memory[vary].append(kilobytes / 1024)

    for _ in range(rounds):
        for vary, seconds in cpu.items():
            seconds.append(cost_of(functools.partial(measure, vary)).cpu / 2)
    return [
        ratio_row("CPU of a GT4Py compile under the probe", cpu["bare"], cpu["none"], 1.25),
        ratio_row("Its peak memory", memory["bare"], memory["none"], 1.2, "MB"),
        ratio_row("The same CPU, with --vary run", cpu["bare"], cpu["run"], None),
        ratio_row("Its peak memory", memory["bare"], memory["run"], None, "MB"),
    ]


def triton(folder: Path, rounds: int) -> list[Row]:
    case = next(case for case in load_cases() if case.name == "control-triton36-matmul-sm90")
    case.copy_to(folder)
    settings = [f"{name}={value}" for name, value in case.environment.items()]
    cache = f"TRITON_CACHE_DIR={folder / '.triton'}"
    command = ["env", *settings, cache, str(python_with(case.pins)), *case.command[1:]]
    bare, checked, stages = side_by_side(folder, ["--vary", "none", "--jobs", "1"], command, rounds)
    measure = f"CPU of a Triton compile, {stages:,} stages hashed"
    return [ratio_row(measure, [c.cpu for c in bare], [c.cpu for c in checked], 1.3)]


def plain_outputs(case: Case, folder: Path) -> dict[Path, bytes]:
    shutil.rmtree(folder / "out")
    (folder / "out").mkdir()
    subprocess.run(case.command, cwd=folder, capture_output=True, check=True)
    return {path: path.read_bytes() for glob in case.outputs for path in folder.glob(glob)}


def detection(folder: Path, rounds: int) -> list[Row]:
    """Each bug gets one pair of runs for each round, with that round as the seed."""
    tries = plain = caught = 0
    for case in load_cases():
        if case.truth["verdict"] != "NONDETERMINISTIC" or case.needs_environment:
            continue
        if not shutil.which(case.command[0]):
            print(f"bench: no {case.command[0]}, so {case.name} is left out", file=sys.stderr)
            continue
        tree = folder.with_name(case.name)
        case.copy_to(tree)
        for seed in range(1, rounds + 1):
            options = [*case.options(), "--runs", "2", "--no-explain", "--seed", str(seed)]
            caught += check(tree, options, case.command)["verdict"] == "NONDETERMINISTIC"
        for _ in range(rounds):
            plain += plain_outputs(case, tree) != plain_outputs(case, tree)
        tries += rounds
    counts = [f"{count} of {tries}" for count in (plain, caught)]
    result = f"{caught / tries:.0%}"
    return [
        Row(
            "Bugs caught with 2 runs",
            counts[0],
            counts[1],
            result,
            "at least 90%",
            caught >= 0.9 * tries,
        )
    ]


MEASURES = {
    "tracing": tracing,
    "parallel": parallel,
    "python": python,
    "triton": triton,
    "detection": detection,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("measures", nargs="*", choices=list(MEASURES), help="default: all")
    parser.add_argument("--rounds", type=int, default=5, help="repeats of each measure")
    arguments = parser.parse_args()
    rows = []
    for name in arguments.measures or MEASURES:
        print(f"bench: measuring {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory(prefix="bench-") as top:
            (Path(top) / "tree").mkdir()
            rows += MEASURES[name](Path(top) / "tree", max(arguments.rounds, 1))
    line = "{:<48}{:>10}{:>10}{:>8}  {}"
    print(line.format("Measure", "Bare", "Lockstep", "Result", "Target"))
    for row in rows:
        target = row.target and f"{row.target}: {'met' if row.met else 'MISSED'}"
        print(line.format(row.measure, row.baseline, row.lockstep, row.result, target))
    return 0


if __name__ == "__main__":
    sys.exit(main())
