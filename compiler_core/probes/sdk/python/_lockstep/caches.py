"""Makes a compiler's cache cold, so that every run compiles, and records cache keys.

A cache stays where it is. Moving it would change paths in the binaries, and hide files that the
user expects. A probe either makes every look-up miss, or lets an entry count only once this run has
made it. The run's folder has an empty marker file for each such entry.
"""

import os
import re
from collections.abc import Iterable
from typing import Any

import _lockstep

from . import history, stages
from .hooks import Essential, Function, Wrap
from .value_text import digest

_reported: set[str] = set()


def cold_cache(miss: object = None) -> Wrap:
    """For a cache's look-up function, which then always returns `miss`, or raises that class."""

    def wrap(_: Function) -> Function:
        def look_up(*_arguments: Any, **_keywords: Any) -> Any:
            if isinstance(miss, type) and issubclass(miss, BaseException):
                raise miss
            return miss

        return look_up

    return Essential(wrap)


def report_cold_folders(*names: str) -> None:
    """Says that the hooks keep runs from reusing what lies in cache folders of these names.

    Lockstep then makes no trial runs with those folders hidden. A name may hold wildcards.
    """
    for name in names:
        _lockstep.send("cold", folder=name)


def report_cache_entries(folder: object, *patterns: str) -> None:
    """Says which paths below `folder` are entries of a cache that the hooks have made cold.

    They are no outputs, and need no trial runs. In a pattern, a star also matches slashes. The user
    may keep other files in the folder, so name no more than the compiler's own.
    """
    top = re.sub(r"([*?[\\])", r"\\\1", os.path.realpath(str(folder)))
    for pattern in {f"{top}/{each}" for each in patterns} - _reported:
        _reported.add(pattern)
        _lockstep.send("cache_entries", pattern=os.fsencode(pattern))


def callers_name() -> str:
    """The name of the user who started the check, if the run goes by another, and otherwise ""."""
    return os.environ.get("LOCKSTEP_CALLER", "")


def cache_key(key: object, name: str = "cache key", parts: Iterable[tuple[str, str]] = ()) -> None:
    """Records the current unit's key, which runs compare too. `name` is made to end in "cache key".

    `parts` has the name and a digest of each thing that the key is made of. They are stored in
    front of the key, so a report of two keys begins with the part that differs.
    """
    frame = stages.innermost()
    if frame is not None and frame.unit is not None and not history.rehearsing():
        lines = "".join(f"{part}: {value}\n" for part, value in parts)
        label = name if name.endswith("cache key") else f"{name} cache key"
        frame.unit.add_key(label, f"{lines}key: {key}\n" if lines else str(key))


def _marker(entry: object) -> str:
    name = f"{digest(os.path.abspath(str(entry))):016x}"
    return os.path.join(_lockstep.run_folder, "python-cache", name)


def is_from_this_run(entry: object) -> bool:
    """Whether any process of the run has marked the cache entry, which is a path."""
    return os.path.exists(_marker(entry))


def mark_as_from_this_run(entry: object) -> None:
    marker = _marker(entry)
    os.makedirs(os.path.dirname(marker), exist_ok=True)
    os.close(os.open(marker, os.O_WRONLY | os.O_CREAT, 0o666))
