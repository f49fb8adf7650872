"""Finds the stage that left a unit's IR invalid for good.

In a run that validates, the IR is checked after each stage that changed it. The stage that turns
valid IR into invalid IR is reported at once, and the report is withdrawn if a later stage repairs
the IR. So the reports are right wherever the process dies.
"""

import itertools
import threading
import warnings
from typing import Any

import _lockstep

from .adapters import IrAdapter

_thread = threading.local()
_numbers = itertools.count()


def is_validating() -> bool:
    """Whether this thread is inside an adapter's `fault`, where no stage is traced."""
    return getattr(_thread, "validating", False)


def fault_in(ir: Any, adapter: IrAdapter) -> str | None:
    _thread.validating = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return adapter.fault(ir)
    finally:
        _thread.validating = False


class Validator:
    """Keeps the "invalid" report of one unit up to date."""

    def __init__(self, unit: str) -> None:
        # False at first: IR that came in broken is no stage's fault.
        self.valid = False
        self._unit = unit
        self._fault = ""
        self._key = ""
        self._reported = ("", "")

    def judge(self, fault: str | None, changed_by: str) -> None:
        was_valid, self.valid = self.valid, fault is None
        self._fault = fault or ""
        if self.valid:
            self.withdraw()
        elif was_valid:
            self.blame(changed_by)

    def blame(self, stage: str) -> None:
        self._report(stage, self._fault)

    def withdraw(self) -> None:
        self._report("", "")

    def _report(self, stage: str, fault: str) -> None:
        if (stage, fault) != self._reported:
            self._reported = stage, fault
            self._key = self._key or f"{_lockstep.real_process()}.{next(_numbers)}.{self._unit}"
            _lockstep.send("invalid", key=self._key, unit=self._unit, stage=stage, fault=fault)
