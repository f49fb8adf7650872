"""Ends an experiment once it has made the code that the engine is waiting for.

A test goes on to build its code with a C++ compiler, and to run it. That takes longer than all that
came before, and an experiment that only compares the code has no need of it.
"""

import os
from collections import Counter

from . import real_process
from .directives import directives
from .units import Unit

# "UNIT", a tab and the label, for each result that is still to come.
_missing = Counter(directives.awaited)
_units = {result.rpartition("\t")[0] for result in directives.awaited}


def _name_of(unit: Unit) -> str:
    return f"{unit.identity.name}@{unit.identity.variant >> 32:08x} in {unit.test}"


def is_of(unit: Unit) -> bool:
    """Whether the engine waits for code of this unit."""
    return _name_of(unit) in _units


def note_code(unit: Unit) -> None:
    while unit.new_labels:
        _missing[f"{_name_of(unit)}\t{unit.new_labels.pop()}"] -= 1


def is_complete() -> bool:
    return bool(_units) and not +_missing


def may_end_process() -> bool:
    """Only the command's own process ends early, since a parent might wait for its result."""
    return int(real_process()) == os.getpgrp()
