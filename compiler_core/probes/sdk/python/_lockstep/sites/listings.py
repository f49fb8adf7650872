"""Pins the order of directory listings. `walk`, `glob` and `pathlib` build on these two."""

import operator
import os
import sys
from typing import Any

from .interpreter import set_function
from .registry import DIRECTORY_ORDER, locate

_real_listdir = os.listdir
_real_scandir = os.scandir


def _arranged(pinned: list[Any]) -> list[Any]:
    if len(pinned) < 2:
        return pinned
    site = locate(sys._getframe())
    site.report([DIRECTORY_ORDER])
    return site.arrange(pinned, [DIRECTORY_ORDER])


class _Entries:
    """What os.scandir returns."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> "_Entries":
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> "_Entries":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter([])


def listdir(path: Any = None) -> list[Any]:
    return _arranged(sorted(_real_listdir(path)))


def scandir(path: Any = None) -> _Entries:
    with _real_scandir(path) as entries:
        return _Entries(_arranged(sorted(entries, key=operator.attrgetter("name"))))


def install() -> None:
    set_function(os, "listdir", listdir)
    set_function(os, "scandir", scandir)
    os.supports_fd.update((os.listdir, os.scandir))
    # Some versions keep the functions in a class, from the time of their import.
    for module, holder in (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber")):
        kind = getattr(sys.modules.get(module), holder, None)
        for name, real in (("listdir", _real_listdir), ("scandir", _real_scandir)):
            if getattr(kind, name, None) is real:
                setattr(kind, name, getattr(os, name))
