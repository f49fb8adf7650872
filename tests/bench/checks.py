"""Running a check, and the bare command beside it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rows import Cost, cost_of

LARGE_SOURCE = Path(__file__).parent.resolve() / "large.cpp"


def tool(name: str) -> str:
    """Debian's LLVM 22, or else the environment's."""
    return shutil.which(f"{name}-22") or name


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
    folder: Path, options: Sequence[str], command: Sequence[str], rounds: int, runs: int = 2
) -> tuple[list[Cost], list[Cost], int]:
    """The costs of bare runs and of a check with as many, in turn; and the stages compared."""
    bare, checked, reports = [], [], []
    for _ in range(rounds):
        bare.append(
            cost_of(lambda: [subprocess.run(command, cwd=folder, check=True) for _ in range(runs)])
        )
        checked.append(
            cost_of(lambda: reports.append(check(folder, ["--runs", str(runs), *options], command)))
        )
    return bare, checked, reports[0]["stages_compared"]


def large_module(folder: Path, *flags: str) -> None:
    front_end = [tool("clang++"), "-O2", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c"]
    subprocess.run([*front_end, *flags, LARGE_SOURCE, "-o", "large.bc"], cwd=folder, check=True)


def write_c_project(folder: Path, files: int) -> None:
    for number in range(files):
        functions = "".join(
            f"int f{number}_{i}(char *s, int n) {{ int t = {i}; "
            'while (n--) t += snprintf(s, 9, "%d", t) * strlen(s); return t; }\n'
            for i in range(5)
        )
        (folder / f"{number}.c").write_text(f"#include <stdio.h>\n#include <string.h>\n{functions}")
    (folder / "Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
