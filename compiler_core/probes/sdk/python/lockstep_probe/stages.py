"""Follows the stages in progress on each thread, and decides which of them leave a record."""

import contextlib
import ctypes
import enum
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import lockstep_probe as probe

from . import history, validation
from .ir_text import is_a
from .units import VALIDATE, Identity, Sources, Unit, unit_of

_FULL = VALIDATE or probe.requested("full")
# Bounds a coarse trace's cost for a script that applies transformations one by one.
_MOST_COARSE_RECORDS = 100


class Kind(enum.Enum):
    DRIVER = enum.auto()  # A coarse trace has the stages directly inside it.
    GROUP = enum.auto()  # Mostly runs other stages, and leaves the blame to them.
    PASS = enum.auto()  # Answers for invalid states between its inner stages.
    OPAQUE = enum.auto()  # What runs inside it works on pieces, not on the unit's IR.


@dataclass(slots=True)
class Stage:
    """What a hook knows about one call."""

    name: str
    kind: Kind
    # What it is given, and changes in place unless it returns IR or code.
    ir: Any = None
    # Whether it returns the new IR.
    returns_ir: bool = False
    # For a stage that ends in code: the names and texts, from what it returned.
    sources: Callable[[Any], Sources] | None = None
    # For IR that prints itself quickly, in place of `ir`: its text, from what the stage returned.
    text: Callable[[Any], str] | None = None
    # The function that the text is of, in a unit that has several.
    subject: str = ""
    # What is wrong with that IR, if anything, given whether the stage failed.
    fault: Callable[[bool], str | None] | None = None
    # For a stage that can begin a unit.
    program: Callable[[], Identity] | None = None
    # Who made `ir`, if this turns out to be the unit's first stage.
    origin: str = "input"
    # The pass object. Its calls to itself and to its base classes are all one stage.
    owner: object = None
    # Later calls only serve analyses, and would bring an earlier IR back into the trace.
    once: bool = False


@dataclass(slots=True)
class Frame:
    stage: Stage
    unit: Unit | None
    depth: int = 0
    recorded: bool = False
    entered_valid: bool = False


class _Thread(threading.local):
    def __init__(self) -> None:
        self.frames: list[Frame] = []
        # The address of the last exception to leave a stage, and the stage that raised it.
        self.failure = (0, "")


_thread = _Thread()
_pause_heap = getattr(ctypes.PyDLL(None), "LockstepPauseHeap", lambda change: None)


@contextlib.contextmanager
def observing(what: str, *, essential: bool = False) -> Iterator[None]:
    """Keeps the probe's faults away from the compiler, and its memory out of the seeded heap.

    With `essential`, a fault may cost the compiler's final code.
    """
    _pause_heap(1)
    try:
        yield
    except Exception as error:
        probe.note_failure(what, error, essential=essential)
    finally:
        _pause_heap(-1)


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """What runs inside belongs to no unit."""
    _thread.frames.append(Frame(Stage("", Kind.OPAQUE), None))
    try:
        yield
    finally:
        _thread.frames.pop()


def innermost() -> Frame | None:
    frames = _thread.frames
    return frames[-1] if frames else None


def wants_inner_stages() -> bool:
    """Whether a stage that began now, inside another, would be recorded."""
    outer = innermost()
    if outer is None or not outer.recorded:
        return False
    return outer.stage.kind is Kind.DRIVER or (_FULL and outer.stage.kind is not Kind.OPAQUE)


def _place(stage: Stage, outer: Frame | None) -> Frame:
    is_sdfg = is_a(stage.ir, "SDFG")
    # A stage may build or copy an SDFG on the side. Its digests would interrupt the unit's own.
    aside = outer is not None and is_a(outer.stage.ir, "SDFG") and stage.ir is not outer.stage.ir
    joins = outer is not None and outer.stage.kind is Kind.DRIVER and not aside
    if stage.program is not None and not joins:
        return Frame(stage, Unit(stage.program()), recorded=True)
    # Code is never left out, wherever it is generated.
    if is_sdfg and (outer is None or (stage.sources is not None and not joins)):
        return Frame(stage, unit_of(stage.ir), recorded=True)
    if outer is None:
        return Frame(stage, None)
    return Frame(stage, outer.unit, outer.depth + 1, wants_inner_stages() and not aside)


def enter(stage: Stage) -> Frame | None:
    outer = innermost()
    if validation.in_progress() or history.rehearsing():
        return None
    if outer is not None and stage.owner is not None and stage.owner is outer.stage.owner:
        return None
    frame = _place(stage, outer)
    unit = frame.unit
    if unit is not None and stage.once and stage.name in unit.stage_names:
        frame.recorded = False
    if unit is not None and frame.recorded:
        costly = stage.sources is None and stage.text is None
        if not _FULL and unit.records >= _MOST_COARSE_RECORDS and costly:
            frame.recorded, unit.skipped_stages = stage.kind is Kind.DRIVER, True
        elif stage.ir is not None:
            with observing(f"read the IR before {stage.name}"):
                _record_input(frame, unit, outer if frame.depth else None)
        frame.entered_valid = unit.validator.valid
    # A driver alone is no sign of compiling: all that it does may be to look into a cache.
    if unit is not None and (unit.begun or (frame.recorded and stage.kind is not Kind.DRIVER)):
        unit.file.running(stage.name)
    _thread.frames.append(frame)
    return frame


def _record_input(frame: Frame, unit: Unit, outer: Frame | None) -> None:
    """Puts a change since the last record down to the code that made it."""
    if not unit.records:
        name = frame.stage.origin
    elif unit.skipped_stages:
        name = "stages beyond the coarse trace"
    else:
        name = "code between stages" if outer is None else outer.stage.name
    unit.record_ir(name, max(frame.depth - 1, 0), frame.stage.ir, only_if_changed=True)


def leave(frame: Frame, result: Any = None, error: BaseException | None = None) -> None:
    unit = frame.unit
    if unit is not None and frame.recorded:
        is_code = frame.stage.sources is not None
        what = f"read the {'code' if is_code else 'IR'} after {frame.stage.name}"
        with observing(what, essential=is_code):
            _record_result(frame, unit, result, error)
    _thread.frames.pop()
    if unit is None or not unit.begun:
        return
    outer = innermost() if frame.depth else None
    if error is None:
        unit.file.running("" if outer is None else outer.stage.name)
    else:
        address, name = _thread.failure
        if address not in (id(error), id(error.__context__)):
            name = frame.stage.name
        _thread.failure = id(error), name
        unit.file.running(name)
    if error is None or outer is None:
        _thread.failure = 0, ""
    if outer is None:
        unit.file.rest()


def _record_result(frame: Frame, unit: Unit, result: Any, error: BaseException | None) -> None:
    stage = frame.stage
    if VALIDATE and stage.fault is not None:
        unit.validator.judge(stage.fault(error is not None), stage.name)
    if error is not None:
        # A crash leaves work half done. Only a stage that failed DaCe's own check is judged.
        if not (VALIDATE and is_a(error, "InvalidSDFGError") and is_a(stage.ir, "SDFG")):
            return
        unit.record_ir(stage.name, frame.depth, stage.ir, only_if_changed=True)
    elif stage.sources is not None:
        unit.record_code(stage.name, frame.depth, stage.sources(result))
        return
    elif stage.text is not None:
        unit.record_text(stage.name, frame.depth, stage.subject, stage.text(result))
    elif stage.returns_ir and result is not None:
        unit.record_ir(stage.name, frame.depth, result)
    elif stage.ir is not None:
        unit.record_ir(stage.name, frame.depth, stage.ir)
    if stage.kind is Kind.PASS and frame.entered_valid and not unit.validator.valid:
        unit.validator.blame(stage.name)
