"""Follows the stages in progress on each thread, and decides which of them leave a record.

Each thread has a stack of frames, one for each hooked call under way. `enter` finds the unit that a
call belongs to, and records the IR that goes in if it has changed since the unit's last record.
`leave` records the IR or code that comes out. A coarse trace, the default, records only a unit's
outermost stages and those directly inside a driver. A full trace records all but those inside an
opaque stage. The unit's file always names the stage in progress, for blame if the process dies.
"""

import contextlib
import enum
import os
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from . import awaited, history, validation
from .adapters import adapter_of, outlives_calls
from .directives import directives
from .guard import observing
from .identity import Identity
from .plain_text import plain_text
from .tests import current_test
from .units import Sources, Unit, unit_of

if directives.scout_width:
    from .scout import scout

# Bounds a coarse trace's cost for a script that applies transformations one by one.
_MOST_COARSE_RECORDS = 100


class Kind(enum.Enum):
    """How a stage relates to the stages that run inside it."""

    # Runs a pipeline. Even a coarse trace records the stages directly inside it.
    DRIVER = enum.auto()
    # Mostly runs other stages. If one of those leaves invalid IR, that one is blamed.
    GROUP = enum.auto()
    # Is blamed itself if the IR is invalid at its end, whichever inner stage made it so.
    PASS = enum.auto()
    # Its inner stages work on pieces of the IR, and are never recorded.
    OPAQUE = enum.auto()


@dataclass(slots=True)
class Stage:
    """What a hook knows about one call, before the call is made."""

    name: str
    kind: Kind
    # The IR that goes in. The stage changes it in place, unless it returns IR or code.
    ir: Any = None
    # Whether the result is the new IR.
    returns_ir: bool = False
    # Prints IR that has no adapter.
    ir_text: Callable[[Any], str] = plain_text
    # For a stage that ends in code: takes the result, and gives the name and content of each file.
    sources: Callable[[Any], Sources] | None = None
    # In place of `ir`, for IR that prints itself quickly: takes the result, and gives the text.
    result_text: Callable[[Any], str] | None = None
    # The function that `result_text` is of, in a unit that has several.
    function: str = ""
    # With `result_text`: takes whether the stage raised, and says why the IR is invalid, if it is.
    fault: Callable[[bool], str | None] | None = None
    # Makes the stage begin a unit, unless it runs directly inside a driver.
    identity: Callable[[], Identity] | None = None
    # Makes the stage go on with an earlier unit, from `current_unit`, in place of beginning one.
    resumes: "UnitInfo | None" = None
    # The name of the stage that made `ir`, in case this is the unit's first stage.
    origin: str = "input"
    # Nested calls with one owner are one stage, such as a pass object's calls to its base classes.
    # Tuples are compared by value, and all else by identity.
    owner: object = None
    # Records only the unit's first call. Later ones would bring an earlier IR back into the trace.
    once: bool = False


class UnitInfo(Protocol):
    """What a probe can learn about a unit."""

    @property
    def identity(self) -> Identity: ...

    @property
    def test(self) -> str:
        """The id of the test that compiles the unit, or ""."""

    @property
    def begun(self) -> bool:
        """Whether a stage has run. That is never so for a unit that is served from a cache."""


@dataclass(slots=True)
class Frame:
    stage: Stage
    unit: Unit | None
    depth: int = 0
    recorded: bool = False
    entered_valid: bool = False
    # Whether a coarse trace has the stage, too.
    is_coarse: bool = True


class _Thread(threading.local):
    def __init__(self) -> None:
        self.frames: list[Frame] = []
        # The address of the last exception to leave a stage, and the stage that raised it.
        self.failure = (0, "")


_thread = _Thread()


@contextlib.contextmanager
def unobserved() -> Iterator[None]:
    """Encloses work of the compiler that belongs to no unit, and is not to be traced."""
    _thread.frames.append(Frame(Stage("", Kind.OPAQUE), None))
    try:
        yield
    finally:
        _thread.frames.pop()


def innermost() -> Frame | None:
    frames = _thread.frames
    return frames[-1] if frames else None


def in_stage() -> bool:
    """Whether this thread is inside any stage."""
    return bool(_thread.frames)


def current_unit() -> UnitInfo | None:
    frame = innermost()
    return None if frame is None else frame.unit


def wants_inner_stages() -> bool:
    """Whether a stage that began now, inside another, would be recorded."""
    outer = innermost()
    if outer is None or not outer.recorded:
        return False
    kind = outer.stage.kind
    return kind is Kind.DRIVER or (directives.traces_fully and kind is not Kind.OPAQUE)


def _place(stage: Stage, outer: Frame | None) -> Frame:
    """Finds the unit of a stage that begins inside `outer`."""
    # A stage may build or copy IR on the side. Those digests would interrupt the unit's own.
    aside = outer is not None and outlives_calls(outer.stage.ir) and stage.ir is not outer.stage.ir
    joins = outer is not None and outer.stage.kind is Kind.DRIVER and not aside
    # Tests come in any order, so each has units of its own.
    if isinstance(stage.resumes, Unit) and not joins and stage.resumes.test == current_test():
        return Frame(stage, stage.resumes, recorded=True)
    if stage.identity is not None and not joins:
        return Frame(stage, Unit(stage.identity()), recorded=True)
    # Code is never left out, wherever it is generated.
    stands_alone = outer is None or (stage.sources is not None and not joins)
    if stands_alone and (adapter := adapter_of(stage.ir)) and adapter.outlives_calls:
        return Frame(stage, unit_of(stage.ir, adapter), recorded=True)
    if outer is None:
        return Frame(stage, None)
    recorded = wants_inner_stages() and not aside
    return Frame(stage, outer.unit, outer.depth + 1, recorded, is_coarse=joins and outer.is_coarse)


def _pass_checkpoint(frame: Frame) -> None:
    if directives.awaited and frame.unit is not None and frame.is_coarse:
        awaited.note_code(frame.unit)
        if directives.scout_width:
            scout.pass_checkpoint(frame.unit)


def _same_owner(owner: object, other: object) -> bool:
    if type(owner) is tuple and type(other) is tuple:
        return owner == other
    return owner is not None and owner is other


def enter(stage: Stage) -> Frame | None:
    outer = innermost()
    if validation.is_validating() or history.rehearsing():
        return None
    if outer is not None and _same_owner(stage.owner, outer.stage.owner):
        return None
    frame = _place(stage, outer)
    unit = frame.unit
    if unit is not None and stage.once and stage.name in unit.stage_names:
        frame.recorded = False
    if unit is not None and frame.recorded:
        costly = stage.sources is None and stage.result_text is None
        if not directives.traces_fully and unit.records >= _MOST_COARSE_RECORDS and costly:
            frame.recorded, unit.skipped_stages = stage.kind is Kind.DRIVER, True
        elif stage.ir is not None:
            with observing(f"read the IR before {stage.name}"):
                _record_input(frame, unit, outer if frame.depth else None)
        frame.entered_valid = unit.validator.valid
    # A driver alone does not begin the unit's file, since it may only look into a cache.
    if unit is not None and (unit.begun or (frame.recorded and stage.kind is not Kind.DRIVER)):
        unit.file.running(stage.name)
    _thread.frames.append(frame)
    _pass_checkpoint(frame)
    return frame


def _record_input(frame: Frame, unit: Unit, outer: Frame | None) -> None:
    """If the IR has changed since the last record, records that under whatever ran in between."""
    if not unit.records:
        name = frame.stage.origin
    elif unit.skipped_stages:
        name = "stages beyond the coarse trace"
    else:
        name = "code between stages" if outer is None else outer.stage.name
    unit.record_ir(
        name, max(frame.depth - 1, 0), frame.stage.ir, frame.stage.ir_text, only_if_changed=True
    )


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
    _pass_checkpoint(frame)
    if awaited.is_complete() and awaited.may_end_process():
        unit.file.running("")
        os._exit(0)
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
        unit.file.close()


def _record_result(frame: Frame, unit: Unit, result: Any, error: BaseException | None) -> None:
    stage = frame.stage
    if directives.validate and stage.fault is not None:
        unit.validator.judge(stage.fault(error is not None), stage.name)
    if error is not None:
        # A crash leaves work half done. Only a stage that failed its own validation is judged.
        adapter = adapter_of(stage.ir)
        if not (directives.validate and adapter and adapter.is_validation_error(error)):
            return
        unit.record_ir(stage.name, frame.depth, stage.ir, stage.ir_text, only_if_changed=True)
    elif stage.sources is not None:
        unit.record_code(stage.name, frame.depth, stage.sources(result))
        return
    elif stage.result_text is not None:
        unit.record_text(stage.name, frame.depth, stage.function, stage.result_text(result))
    elif stage.returns_ir and result is not None:
        unit.record_ir(stage.name, frame.depth, result, stage.ir_text)
    elif stage.ir is not None:
        unit.record_ir(stage.name, frame.depth, stage.ir, stage.ir_text)
    if stage.kind is Kind.PASS and frame.entered_valid and not unit.validator.valid:
        unit.validator.blame(stage.name)
