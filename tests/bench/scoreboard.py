"""The corpus through Lockstep, and through what users would pick instead."""

import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cases import Case, load_cases
from python_environments import conda_python, python_with
from rows import Row

LONGEST_SECONDS = 600
# The most that each of reprotest's variations can be taken to say.
REPROTEST_CAUSES = {
    "aslr": "HEAP_ORDER",
    "build_path": "BUILD_PATH",
    "fileordering": "DIRECTORY_ORDER",
    "locales": "LOCALE",
    "num_cpus": "THREADS",
    "time": "TIME",
    "timezone": "LOCALE",
}


@dataclass
class Answer:
    differs: bool
    seconds: float
    causes: set[str] = field(default_factory=set)
    stage: str = ""


def run(words: list[str], case: Case, tree: Path) -> tuple[subprocess.CompletedProcess[str], float]:
    environment = os.environ | case.environment | {"LOCKSTEP_DB": str(tree.parent / "bench.db")}
    start = time.monotonic()
    result = subprocess.run(
        words,
        cwd=tree,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    return result, time.monotonic() - start


def rerun(case: Case, command: list[str], tree: Path) -> Answer:
    script = f"rm -rf out/*; {shlex.join(command)} >&2; sha256sum {' '.join(case.outputs)}"
    (first, one), (second, other) = (run(["sh", "-c", script], case, tree) for _ in range(2))
    return Answer(first.stdout != second.stdout, one + other)


def reprotest(case: Case, command: list[str], tree: Path) -> Answer:
    """Its search for the cause is a second command, whose time is not counted."""
    # The first two take sudo, and nvcc hangs under its fake clock.
    left_out = "-user_group,-domain_host" + (",-time" if command[0] == "nvcc" else "")
    limit = ["timeout", "--signal=INT", "--kill-after=10", str(LONGEST_SECONDS)]
    words = [*limit, "reprotest", f"--vary={left_out}", "-c", shlex.join(command)]
    operands = [".", " ".join(case.outputs)]
    result, seconds = run([*words, *operands], case, tree)
    if result.returncode not in (0, 1):
        print(f"bench: reprotest gave no answer for {case.name}", file=sys.stderr)
    answer = Answer(result.returncode == 1, seconds)
    if answer.differs and case.truth["cause"]:
        search, _ = run([*words, "--auto-build", "--no-diffoscope", *operands], case, tree)
        named = re.search(r"varying each of the following:\n(.*)", search.stdout)
        answer.causes = (
            {REPROTEST_CAUSES.get(n, "ENVIRONMENT") for n in named[1].split()} if named else set()
        )
    return answer


def lockstep(case: Case, command: list[str], tree: Path) -> Answer:
    words = [os.environ["LOCKSTEP_BIN"], "check", *case.options(), "--runs", "2", "--json", "-"]
    result, seconds = run([*words, "--", *command], case, tree)
    findings = json.loads(result.stdout)["findings"] or [{"cause": "", "stage": ""}]
    causes = {finding["cause"] for finding in findings}
    return Answer(result.returncode == 1, seconds, causes, findings[0]["stage"])


PLAYERS: dict[str, Callable[[Case, list[str], Path], Answer]] = {
    "Two reruns": rerun,
    "reprotest": reprotest,
    "Lockstep": lockstep,
}


def command_of(case: Case) -> list[str] | None:
    if not case.needs_environment:
        return case.command if shutil.which(case.command[0]) else None
    packages = case.conda_packages
    python = python_with(case.pins) if case.pins else conda_python("+".join(packages), packages)
    return [str(python), *case.command[1:]] if python else None


def score(answers: list[tuple[Case, Answer]]) -> list[str]:
    bugs = [
        (case.truth, each) for case, each in answers if case.truth["verdict"] != "DETERMINISTIC"
    ]
    controls = [each for case, each in answers if case.truth["verdict"] == "DETERMINISTIC"]
    staged = [(truth["stage"], each.stage) for truth, each in bugs if truth["stage"]]
    right_cause = sum(
        set(truth["cause"]) <= each.causes <= {*truth["cause"], *truth.get("other_causes", [])}
        for truth, each in bugs
    )
    return [
        f"{sum(each.differs for _, each in bugs)} of {len(bugs)}",
        f"{sum(each.differs for each in controls)} of {len(controls)}",
        f"{right_cause} of {len(bugs)}",
        f"{sum(bool(re.search(*pair, re.IGNORECASE)) for pair in staged)} of {len(staged)}",
        f"{statistics.median(each.seconds for _, each in bugs):.1f} s",
        f"{statistics.median(each.seconds for each in controls):.1f} s",
    ]


def play(folder: Path, _rounds: int) -> list[Row]:
    """Prints a table of its own. SCOREBOARD_CASES is a pattern that narrows the cases."""
    answers: dict[str, list[tuple[Case, Answer]]] = {name: [] for name in PLAYERS}
    for case in load_cases():
        if case.truth["verdict"] == "COMPILE_FAILED" or case.name.startswith("bench-"):
            continue
        if case.is_about_machine:
            continue
        if not re.search(os.environ.get("SCOREBOARD_CASES", ""), case.name):
            continue
        if (command := command_of(case)) is None:
            print(f"bench: {case.name} is left out, for want of its compiler", file=sys.stderr)
            continue
        for name, player in PLAYERS.items():
            case.copy_to(tree := folder / case.name)
            answers[name].append((case, player(case, command, tree)))
            shutil.rmtree(tree)
            print(f"bench: {case.name}: {name}: {answers[name][-1][1]}", file=sys.stderr)
    line = "{:<12}" + "{:>15}" * 6
    heads = [
        "Bugs caught",
        "False alarms",
        "Right cause",
        "Right stage",
        "Time: bug",
        "Time: control",
    ]
    print(line.format("", *heads))
    for name, own in answers.items():
        print(line.format(name, *score(own)))
    return []
