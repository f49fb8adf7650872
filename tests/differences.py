"""Holds `lockstep compile` against the bare command.

A script runs several times from the same files: once with `$L` empty, and then with the launcher
in `$L`. Each time must leave the same files, print the same and end with the same status.
"""

import hashlib
import shutil
import sqlite3
import stat
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from project import Project

FALLBACK = "lockstep: warning: compiling here, since "


@dataclass
class Outcome:
    status: int
    out: str
    errors: str
    # By path: the mode, the number of names, the content, and whether the time has changed.
    files: dict[str, tuple[str, int, str, bool]]


def describe(path: Path, times: dict[Path, int]) -> tuple[str, int, str, bool]:
    info = path.lstat()
    mode = stat.filemode(info.st_mode)
    if path.is_symlink():
        return mode, 1, str(path.readlink()), False
    if not path.is_file():
        return mode, 1, "", False
    content = hashlib.sha256(path.read_bytes()).hexdigest()
    return mode, info.st_nlink, content, times.get(path) != info.st_mtime_ns


class Comparison:
    """The files are those of the tree, `../out`, the home and the temporary folder."""

    def __init__(self, project: Project) -> None:
        self.project = project
        (project.top / "out").mkdir(exist_ok=True)
        self.folders = [project.tree, project.top / "out", project.home, project.scratch]
        self.saved = project.top / "saved"
        # Why compiles did not stay on the server.
        self.fallbacks: list[str] = []

    def paths(self) -> list[Path]:
        return [path for folder in self.folders for path in folder.rglob("*")]

    def clear(self) -> None:
        # The folders themselves stay, since a server has a mount on one.
        for path in [path for folder in self.folders for path in folder.iterdir()]:
            subprocess.run(["rm", "-rf", path], check=True)

    def run(self, script: str, launcher: str) -> Outcome:
        self.clear()
        subprocess.run(["cp", "-a", *self.saved.iterdir(), self.project.top], check=True)
        times = {path: path.lstat().st_mtime_ns for path in self.paths()}
        done = subprocess.run(
            ["bash", "-c", f"L='{launcher}'\n{script}"],
            cwd=self.project.tree,
            env=self.project.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        lines = done.stderr.splitlines(keepends=True)
        self.fallbacks += [line for line in lines if line.startswith(FALLBACK)]
        errors = "".join(line for line in lines if not line.startswith(FALLBACK))
        files = {str(path): describe(path, times) for path in self.paths()}
        return Outcome(done.returncode, done.stdout, errors, files)

    def checks(self) -> int:
        """How many checks the project's database and its server's hold."""
        count = 0
        for file in [*self.project.top.glob("*.db"), *self.project.top.glob("*/server.db")]:
            with closing(sqlite3.connect(file, timeout=60)) as database:
                count += database.execute("SELECT count(*) FROM checks").fetchone()[0]
        return count

    def compare(self, script: str) -> tuple[int, int]:
        """Returns how many checks the cold run made, and how many the run after it."""
        shutil.rmtree(self.saved, ignore_errors=True)
        self.saved.mkdir()
        subprocess.run(["cp", "-a", *self.folders, self.saved], check=True)
        bare = self.run(script, "")
        counts = [self.checks()]
        for turn in ("cold", "cached"):
            ours = self.run(script, f"{self.project.program} compile --")
            for part in ("errors", "status", "out", "files"):
                mine, theirs = getattr(ours, part), getattr(bare, part)
                if part == "files":
                    mine, theirs = mine.items() - theirs.items(), theirs.items() - mine.items()
                assert mine == theirs, f"{turn}: {part} of `{script}`:\n{mine}\nbare:\n{theirs}"
            counts.append(self.checks())
        return counts[1] - counts[0], counts[2] - counts[1]
