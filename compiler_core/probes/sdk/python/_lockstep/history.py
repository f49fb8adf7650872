"""Varies what the process compiled earlier, for `--vary history`.

Each outermost stage is rehearsed: it first runs on a deep copy of its arguments, untraced, and the
result is thrown away. That advances any counter or cache that lives outside the IR. If the real
call then gives other code, the compiler depends on its history.
"""

import contextlib
import copy
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from .directives import directives

VARIED = directives.order_of("history") in ("reversed", "shuffled")


class _Thread(threading.local):
    rehearsing = False
    # Inside the real call of a stage that has been rehearsed.
    performing = False


_thread = _Thread()


def rehearsing() -> bool:
    return _thread.rehearsing


@contextlib.contextmanager
def rehearsed(function: Callable[..., Any], ir: Any, call: tuple[Any, Any]) -> Iterator[None]:
    """Rehearses the call, and then encloses the real one."""
    # A bound method's object would not be copied.
    if ir is None or _thread.rehearsing or _thread.performing or inspect.ismethod(function):
        yield
        return
    _thread.rehearsing = True
    # If the stage fails on the copy, the real call will say why.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _, (arguments, keywords) = copy.deepcopy((ir, call))
        function(*arguments, **keywords)
    _thread.rehearsing, _thread.performing = False, True
    try:
        yield
    finally:
        _thread.performing = False
