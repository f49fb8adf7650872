"""Finds the stage that left a unit's IR invalid for good."""

import fcntl
import os
import threading
import warnings
from typing import Any

import lockstep_probe as probe

from .stage_file import encode

_thread = threading.local()


def in_progress() -> bool:
    return getattr(_thread, "validating", False)


def fault_in_sdfg(sdfg: Any) -> str | None:
    _thread.validating = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            sdfg.validate()
    except Exception as error:
        # Printing one of DaCe's errors looks things up in the broken graph.
        message = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
        return " ".join(str(message).split())
    finally:
        _thread.validating = False
    return None


def _replace_line(old: bytes, new: bytes) -> None:
    with open(os.path.join(probe.run_folder, "invalid"), "a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        lines = file.readlines()
        if old in lines:
            lines.remove(old)
        file.truncate(0)
        file.write(b"".join(lines) + new)


class Validator:
    """Keeps the unit's line in the `invalid` file current, so the process may die anywhere."""

    def __init__(self, unit: str) -> None:
        # False at first: IR that came in broken is no stage's fault.
        self.valid = False
        self._unit = unit
        self._fault = ""
        self._line = b""

    def judge(self, fault: str | None, changed_by: str) -> None:
        was_valid, self.valid = self.valid, fault is None
        self._fault = fault or ""
        if self.valid:
            self.acquit()
        elif was_valid:
            self.blame(changed_by)

    def blame(self, stage: str) -> None:
        self._publish(encode(f"{self._unit}\t{stage}\t{self._fault}\n"))

    def acquit(self) -> None:
        self._publish(b"")

    def _publish(self, line: bytes) -> None:
        if line != self._line:
            _replace_line(self._line, line)
            self._line = line
