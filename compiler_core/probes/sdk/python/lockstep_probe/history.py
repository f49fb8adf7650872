"""Varies what the process compiled earlier: each outermost stage is first run on a copy."""

import contextlib
import copy
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from . import orders

VARIED = orders.order_of("history") in (orders.REVERSED, orders.SHUFFLED)


class _Thread(threading.local):
    rehearsing = False
    # Inside the real call of a stage that has been rehearsed.
    performing = False


_thread = _Thread()


def rehearsing() -> bool:
    return _thread.rehearsing


@contextlib.contextmanager
def rehearsed(function: Callable[..., Any], ir: Any, call: tuple[Any, Any]) -> Iterator[None]:
    """Encloses the real call. Only state outside its arguments can carry over to it."""
    # A bound method's object would not be copied.
    if ir is None or _thread.rehearsing or _thread.performing or inspect.ismethod(function):
        yield
        return
    _thread.rehearsing = True
    # If it fails on the copy, the real call will say why.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        _, (arguments, keywords) = copy.deepcopy((ir, call))
        function(*arguments, **keywords)
    _thread.rehearsing, _thread.performing = False, True
    try:
        yield
    finally:
        _thread.performing = False
