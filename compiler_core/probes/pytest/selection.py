"""pytest: which tests run, and in what order."""

import os
import sys
from pathlib import Path
from typing import Any

from lockstep_probe import runner

UNREACHED = "Lockstep's budget ran out"


class OnlyTests:
    """Runs the listed tests in that order, in one process."""

    def __init__(self, tests: list[str]) -> None:
        self._tests = tests
        self._files = {os.path.basename(test.partition("::")[0]) for test in tests}

    def before_main(self, config: Any) -> None:
        if hasattr(config.option, "numprocesses"):
            vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Importing a large suite's other modules can take longer than the tests."""
        is_other = collection_path.name not in (*self._files, "__init__.py")
        return True if "" not in self._files and is_other and collection_path.is_file() else None

    def select(self, items: list[Any]) -> list[Any]:
        by_id = {item.nodeid: item for item in items}
        return [by_id[test] for test in self._tests if test in by_id]


def own_shard(items: list[Any]) -> list[Any]:
    own = runner.own_shard(item.nodeid for item in items)
    return [item for item in items if item.nodeid in own]


def skip_if_late() -> None:
    if runner.is_late():
        sys.modules["_pytest.outcomes"].skip(UNREACHED)
