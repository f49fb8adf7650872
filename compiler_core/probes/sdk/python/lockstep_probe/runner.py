"""What the probe of a test runner needs.

The probe says when a session begins, which test is running, and how each test ended. It also picks
the tests: Lockstep reruns single tests to explain a finding, and splits suites into shards.
"""

import ast
import ctypes
import os
import random
import time
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Literal, TypeVar

import _lockstep
from _lockstep import sites
from _lockstep.directives import directives
from _lockstep.tests import current_test, follow_thread_pools, set_current_test

__all__ = [
    "Outcome",
    "begin_suite",
    "current_test",
    "follow_thread_pools",
    "in_history_order",
    "is_late",
    "let_processes_run_freely",
    "only_tests",
    "own_shard",
    "report_log",
    "report_test",
    "set_current_test",
    "site_compiler",
]

Outcome = Literal["passed", "failed", "skipped", "unreached"]
_Test = TypeVar("_Test")


def begin_suite(runner: str, *, failed_status: int, empty_status: int) -> None:
    """Gives the runner's name, and its exit codes for "some tests failed" and "no test ran"."""
    _lockstep.send("suite", runner=runner, failed_status=failed_status, empty_status=empty_status)


def report_test(test: str, outcome: Outcome) -> None:
    """The last outcome counts. Report each test as "unreached" first, in case the session stops."""
    _lockstep.send("test", id=test, outcome=outcome)


def report_log(path: str) -> None:
    """Names a file that is the runner's own report, and so no output."""
    _lockstep.send("log", path=os.fsencode(os.path.abspath(path)))


def only_tests() -> list[str]:
    """If not empty, run just these tests, in this order and in one process."""
    return directives.only_tests


def own_shard(tests: Iterable[str]) -> set[str]:
    """The ids that this run is to cover. They are dealt out sorted, so shards are even."""
    return set(sorted(tests)[directives.shard - 1 :: directives.shards])


def in_history_order(tests: list[_Test]) -> list[_Test]:
    """Reverses or shuffles the tests if the run varies `history`."""
    order = directives.order_of("history")
    if order == "shuffled":
        return random.Random(directives.seed_of("history")).sample(tests, len(tests))
    return tests[::-1] if order == "reversed" else tests


def is_late() -> bool:
    """Whether the check's budget has run out. If so, start no test, and leave it "unreached"."""
    if directives.deadline == 0:
        return False
    # In a run, the monotonic clock may be that of a slower machine.
    if is_past := getattr(ctypes.CDLL(None), "LockstepIsPast", None):
        return bool(is_past(ctypes.c_int64(directives.deadline)))
    return time.monotonic() * 1000 > directives.deadline


def let_processes_run_freely() -> None:
    """Stops forcing an order on the run's processes, which would leave parallel workers idle."""
    getattr(ctypes.CDLL(None), "LockstepEndTurns", lambda: None)()


def site_compiler() -> Callable[[ast.Module, str], CodeType] | None:
    """For a runner that compiles test modules itself: what to call in place of `compile`, if any.

    The function takes the tree and the path. The code that it returns must not be cached.
    """
    if not sites.rewrites_code():
        return None
    from _lockstep.sites import rewriting

    return lambda tree, path: rewriting.link(rewriting.compile_rewritten(tree, path))
