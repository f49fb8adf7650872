"""pytest: which tests run, and in what order."""

import os
import random
import sys
import time
from pathlib import Path
from typing import Any

import lockstep_probe as probe

from . import orders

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
    """Deals the tests out by their ids, so that shards are even in any order of collection."""
    for line in probe.instruction("shard"):
        shard, shards = map(int, line.split())
        own = set(sorted(item.nodeid for item in items)[shard - 1 :: shards])
        return [item for item in items if item.nodeid in own]
    return items


def in_history_order(items: list[Any]) -> list[Any]:
    if orders.order_of("history") == orders.REVERSED:
        return items[::-1]
    if orders.order_of("history") == orders.SHUFFLED:
        return random.Random(orders.value_of("history")).sample(items, len(items))
    return items


def skip_if_late() -> None:
    if any(time.monotonic() * 1000 > int(line) for line in probe.instruction("deadline")):
        sys.modules["_pytest.outcomes"].skip(UNREACHED)
