"""The corpus: inputs on which real compilers misbehave, with their true answers."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CORPUS = Path(__file__).parent / "corpus"


@dataclass(frozen=True)
class Case:
    name: str
    command: list[str]
    environment: dict[str, str]
    outputs: list[str]
    pins: list[str]
    # What to install where there are no pins.
    conda_packages: list[str]
    debian_packages: list[str]
    truth: dict[str, Any]

    @property
    def needs_environment(self) -> bool:
        return self.command[0] == "python"

    @property
    def is_about_machine(self) -> bool:
        """Such cases came later than the ones that the benchmarks count."""
        return "machine-" in self.name

    def options(self, *, name_outputs: bool = True) -> list[str]:
        globs = self.outputs if name_outputs else []
        return ["--vary", "all", *(word for glob in globs for word in ("--output", glob))]

    def copy_to(self, folder: Path) -> None:
        shutil.copytree(CORPUS / self.name, folder, dirs_exist_ok=True)
        (folder / "out").mkdir()


def case_named(name: str) -> Case:
    return next(case for case in load_cases() if case.name == name)


def load_cases() -> list[Case]:
    cases = []
    for path in sorted(CORPUS.glob("*/case.json")):
        fields = json.loads(path.read_text())
        cases.append(
            Case(
                name=path.parent.name,
                command=fields["command"],
                environment=fields["env"],
                outputs=fields["outputs"],
                pins=fields["needs"]["pip"],
                conda_packages=[] if fields["needs"]["pip"] else fields["needs"]["conda"],
                debian_packages=fields["needs"]["apt"],
                truth=fields["truth"],
            )
        )
    return cases
