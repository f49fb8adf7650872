"""Pins the uuids that come from chance or from the clock."""

import functools
import os
import sys
import uuid
from collections import Counter
from typing import Any

from ..guard import on_fork
from .registry import NOWHERE, RANDOM, Site, digest, locate

# Processes that work side by side must not draw the same names.
_process: list[object] = [sys.orig_argv[1:], os.environ.get("LOCKSTEP_TEST")]
_forks = 0
_drawn: Counter[Site] = Counter()


def _count_fork() -> None:
    global _forks
    _forks += 1


def _pin(name: str) -> None:
    real = getattr(uuid, name)

    @functools.wraps(real)
    def draw(*arguments: Any, **options: Any) -> Any:
        result = real(*arguments, **options)
        site = locate(sys._getframe().f_back)
        if site is NOWHERE:
            return result
        site.report([RANDOM])
        _drawn[site] += 1
        bits = digest(_process, site.short_name, _drawn[site], site.shuffle([RANDOM]))
        if site.is_flipped([RANDOM]):
            bits ^= (1 << 128) - 1
        # Borrows the variant and the version, which not every constructor would accept.
        fixed = 0xF << 76 | 0x3 << 62
        return uuid.UUID(int=bits & ~fixed | result.int & fixed)

    setattr(uuid, name, draw)


def install() -> None:
    on_fork(before=_count_fork, after_in_child=lambda: _process.append(_forks))
    for name in ("uuid1", "uuid4", "uuid6", "uuid7"):
        if hasattr(uuid, name):
            _pin(name)
