"""Tracks which test a compile belongs to, also in the test's threads and child processes."""

import functools
import os
import threading
from types import ModuleType
from typing import Any

from .imports import after_import

_VARIABLE = "LOCKSTEP_TEST"

_in_process = os.environ.get(_VARIABLE, "")
_in_thread = threading.local()


def current_test() -> str:
    """The id of the test that is running, or "" outside a test."""
    return getattr(_in_thread, "test", _in_process)


def set_current_test(test: str) -> None:
    """Applies to the whole process, and to the processes that it starts. "" ends the test."""
    global _in_process
    _in_process = test
    if test:
        os.environ[_VARIABLE] = test
    else:
        os.environ.pop(_VARIABLE, None)


def _watch_thread_pools(module: ModuleType) -> None:
    submit = module.ThreadPoolExecutor.submit

    @functools.wraps(submit)
    def submit_for_test(pool: Any, task: Any, /, *arguments: Any, **keywords: Any) -> Any:
        test = current_test()

        def run(*arguments: Any, **keywords: Any) -> Any:
            _in_thread.test = test
            try:
                return task(*arguments, **keywords)
            finally:
                del _in_thread.test

        # A subclass may send the task to another interpreter.
        is_plain = type(pool) is module.ThreadPoolExecutor
        return submit(pool, run if is_plain else task, *arguments, **keywords)

    module.ThreadPoolExecutor.submit = submit_for_test


def follow_thread_pools() -> None:
    """Ties each task of a thread pool to the test that submitted it, which may end before it."""
    after_import("concurrent.futures.thread", _watch_thread_pools)
