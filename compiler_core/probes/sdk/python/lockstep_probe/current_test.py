"""Which test a compile belongs to, also in the test's threads and child processes."""

import os
import threading
from collections.abc import Callable
from typing import Any

_VARIABLE = "LOCKSTEP_TEST"

_in_process = os.environ.get(_VARIABLE, "")
_in_thread = threading.local()


def get() -> str:
    """A pytest node id, or "" outside a test."""
    return getattr(_in_thread, "test", _in_process)


def set_for_process(test: str) -> None:
    global _in_process
    _in_process = test
    if test:
        os.environ[_VARIABLE] = test
    else:
        os.environ.pop(_VARIABLE, None)


def bound(task: Callable[..., Any]) -> Callable[..., Any]:
    """Ties a task for a thread pool to the present test, which may be over when the task runs."""
    test = get()

    def run(*arguments: Any, **keywords: Any) -> Any:
        _in_thread.test = test
        try:
            return task(*arguments, **keywords)
        finally:
            del _in_thread.test

    return run
