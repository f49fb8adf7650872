"""A small tree on which to run the real program."""

import json
import os
import shutil
import subprocess
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest

EXIT_CODES = {
    "DETERMINISTIC": 0,
    "NONDETERMINISTIC": 1,
    "TARGETS_DIFFER": 1,
    "COMPILE_FAILED": 2,
    "ERROR": 2,
    "NOTHING_COMPARED": 3,
    "INCOMPLETE": 3,
}

Check = dict[str, Any]


def require(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            pytest.skip(f"{program} is not installed; `./dev test` installs it when run as root")


def causes(check: Check) -> list[str]:
    return sorted(finding["cause"] for finding in check["findings"])


def only_finding(check: Check) -> dict[str, Any]:
    assert len(check["findings"]) == 1, json.dumps(check["findings"], indent=1)
    finding: dict[str, Any] = check["findings"][0]
    return finding


def hiding_gaps(check: Check) -> list[dict[str, Any]]:
    return [gap for gap in check["gaps"] if gap["hides_output"]]


class Project:
    """Every check through it also shows that the tree is unchanged and no scratch file is left."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self.tree = top / "tree"
        self.scratch = top / "scratch"
        self.home = top / "home"
        for folder in (self.tree, self.scratch, self.home):
            folder.mkdir()
        self.program = os.path.abspath(os.environ["LOCKSTEP_BIN"])
        # What to start the program under, such as `unshare`.
        self.prefix: list[str] = []
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "TMPDIR": str(self.scratch),
            "LOCKSTEP_DB": str(top / "checks.db"),
        }

    def write(self, name: str, text: str) -> Path:
        path = self.tree / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def shell(self, script: str) -> str:
        """Runs a script in the tree itself, without Lockstep."""
        return subprocess.check_output(
            ["sh", "-ec", script], cwd=self.tree, env=self.environment, text=True
        )

    def start(self, *arguments: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*self.prefix, self.program, *arguments],
            cwd=self.tree,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        process = self.start(*arguments)
        out, errors = process.communicate()
        assert process.returncode == status, out + errors
        return subprocess.CompletedProcess(arguments, status, out, errors)

    def stages(self) -> str:
        return self.run("show", "last", "--all").stdout

    def snapshot(self) -> dict[Path, tuple[int, int, int]]:
        infos = {path: path.lstat() for path in [self.tree, *self.tree.rglob("*")]}
        return {
            path: (info.st_mode, info.st_size, info.st_ctime_ns) for path, info in infos.items()
        }

    def check(
        self, verdict: str, command: str | Sequence[str], options: str = "", seed: int = 1
    ) -> Check:
        """`command` is a shell script or an argument list. Fails unless the verdict is as given."""
        words = ["sh", "-c", command] if isinstance(command, str) else command
        return self.check_with(verdict, "--seed", str(seed), *options.split(), "--", *words)

    def check_with(self, verdict: str, *arguments: str) -> Check:
        before = self.snapshot()
        process = self.start("check", "--json", "-", *arguments)
        out, report = process.communicate()
        check: Check = json.loads(out)
        assert (check["verdict"], process.returncode) == (verdict, EXIT_CODES[verdict]), report
        assert self.snapshot() == before
        assert not list(self.scratch.glob("lockstep-*"))
        for finding in check["findings"]:
            if finding["kind"] == "OUTPUT_DIFFERS":
                first, second = (check["runs"][index] for index in finding["witnesses"])
                assert digests(first) != digests(second) or bool(first["exit_code"]) != bool(
                    second["exit_code"]
                )
        return check


def require_dimension(project: Project, name: str) -> None:
    check = project.check("DETERMINISTIC", "echo > out", f"--vary {name} --runs 2")
    if name not in check["varied"]:
        pytest.skip(next(note for note in check["notes"] if note.startswith(name)))


def digests(run: dict[str, Any]) -> dict[str, str]:
    return {output["path"]: output["digest"] for output in run["outputs"]}
