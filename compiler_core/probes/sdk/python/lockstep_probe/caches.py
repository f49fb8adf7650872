"""Makes caches cold where they lie: an entry counts only once this run has made it.

Moving a cache instead would change paths in the binaries, and hide files that the user expects.
"""

import os

import lockstep_probe as probe

from .value_text import digest


def _marker(entry: object) -> str:
    name = f"{digest(os.path.abspath(str(entry))):016x}"
    return os.path.join(probe.run_folder, "python-cache", name)


def is_from_this_run(entry: object) -> bool:
    """`entry` is a path. Any process of the run may have made it."""
    return os.path.exists(_marker(entry))


def mark(entry: object) -> None:
    marker = _marker(entry)
    os.makedirs(os.path.dirname(marker), exist_ok=True)
    os.close(os.open(marker, os.O_WRONLY | os.O_CREAT, 0o666))
