"""Serves `lockstep reduce`, which wants one call of one stage as files that repeat it alone.

The engine first has every call of the stage reported, with digests of the IR before and after. From
those it picks the call at fault. It then runs the command again, and names that call. The IR's
adapter saves that call's input in the run's folder.
"""

import functools
import itertools
import os
import sys
from collections.abc import Callable
from typing import Any

import _lockstep

from . import stages
from .adapters import Call, IrAdapter, adapter_of
from .directives import directives
from .guard import observing
from .units import as_text
from .validation import fault_in
from .value_text import digest

_STAGE, _UNIT = directives.reproduced_stage, directives.reproduced_unit
_numbers = itertools.count()
# The frames of the reported calls under way. A stage's calls to itself share its frame.
_frames: list[stages.Frame] = []


def _state(ir: Any, adapter: IrAdapter) -> tuple[int, bool]:
    """The IR's digest, and whether the IR is valid."""
    return digest(adapter.text(ir)), fault_in(ir, adapter) is None


def _state_after(stage: stages.Stage, adapter: IrAdapter, result: Any) -> tuple[int, bool]:
    if stage.sources is not None:
        return digest("".join(as_text(code) for _, code in stage.sources(result))), True
    return _state(result if stage.returns_ir and result is not None else stage.ir, adapter)


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        frame = stages.innermost()
        if (
            frame is None
            or frame.unit is None
            or (frame.stage.name, frame.unit.identity.name) != (_STAGE, _UNIT)
            or (adapter := adapter_of(frame.stage.ir)) is None
            or any(frame is each for each in _frames)
        ):
            return function(*arguments, **keywords)
        number, before, after = next(_numbers), (0, True), (0, False)
        with observing(f"save the {adapter.class_name} before {_STAGE}"):
            before = _state(frame.stage.ir, adapter)
            if number == directives.saved_call:
                files = adapter.save(frame.stage.ir, Call(_STAGE, function, arguments, keywords))
                for name, text in files.items():
                    with open(os.path.join(_lockstep.run_folder, name), "w") as file:
                        file.write(text)
        _frames.append(frame)
        try:
            result = function(*arguments, **keywords)
            with observing(f"read the {adapter.class_name} after {_STAGE}"):
                after = _state_after(frame.stage, adapter, result)
            return result
        finally:
            _frames.pop()
            _lockstep.send(
                "call",
                number=number,
                interpreter=os.fsencode(sys.executable),
                before=before[0],
                valid_before=before[1],
                after=after[0],
                valid_after=after[1],
            )

    return call
