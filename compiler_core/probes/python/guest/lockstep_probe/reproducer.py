"""Saves the SDFG that goes into one call of a stage, with a script that makes that call again."""

import copy
import functools
import itertools
import json
import os
import sys
from collections.abc import Callable
from typing import Any

import lockstep_probe as probe

from . import stages
from .ir_text import ir_text, is_a
from .script_writer import ScriptWriter
from .validation import fault_in_sdfg
from .value_text import digest

_STAGE, _UNIT, *_TO_SAVE = probe.instruction("reproduce")
_numbers = itertools.count()
# Those of the calls under way. A stage's calls to itself share its frame.
_frames: list[stages.Frame] = []


def _state(sdfg: Any, result: Any = None) -> str:
    is_code = isinstance(result, list) and result and is_a(result[0], "CodeObject")
    text = "".join(code.clean_code for code in result) if is_code else ir_text(sdfg)
    return f"{digest(text)}{'' if is_code or fault_in_sdfg(sdfg) is None else '!'}"


def _save(sdfg: Any, function: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    script = ScriptWriter(sdfg).script(_STAGE, function, arguments, keywords)
    with stages.unobserved():
        graph = json.dumps(copy.deepcopy(sdfg).to_json(), indent=1)
    for name, text in (("before.sdfg", graph), ("reproduce.py", script)):
        with open(os.path.join(probe.run_folder, name), "w") as file:
            file.write(text)


def watched(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        frame = stages.innermost()
        if (
            frame is None
            or frame.unit is None
            or (frame.stage.name, frame.unit.program.name) != (_STAGE, _UNIT)
            or not is_a(frame.stage.ir, "SDFG")
            or any(frame is each for each in _frames)
        ):
            return function(*arguments, **keywords)
        sdfg, number, before, after = frame.stage.ir, str(next(_numbers)), "", "raised!"
        with stages.observing(f"save the SDFG before {_STAGE}"):
            before = _state(sdfg)
            if number in _TO_SAVE:
                _save(sdfg, function, arguments, keywords)
        _frames.append(frame)
        try:
            result = function(*arguments, **keywords)
            with stages.observing(f"read the SDFG after {_STAGE}"):
                after = _state(sdfg, result)
            return result
        finally:
            _frames.pop()
            probe.append_line("calls", f"{number}\t{sys.executable}\t{before}\t{after}")

    return call
