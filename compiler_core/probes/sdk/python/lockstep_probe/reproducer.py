"""Saves the SDFG that goes into one call of a stage, with a script that makes that call again."""

import collections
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


def _as_json(sdfg: Any) -> str:
    """DaCe sorts the edges that it saves. Passes follow their order, which it loads as given."""
    graph = json.loads(json.dumps(sdfg.to_json()))
    _restore_edge_order(sdfg, graph)
    return json.dumps(graph, indent=1)


def _restore_edge_order(graph: Any, saved: dict[str, Any]) -> None:
    if is_a(graph, "NestedSDFG"):
        _restore_edge_order(graph.sdfg, saved["attributes"]["sdfg"])
    elif is_a(graph, "ConditionalBlock"):
        for (_, branch), (_, saved_branch) in zip(graph.branches, saved["branches"], strict=True):
            _restore_edge_order(branch, saved_branch)
    elif is_a(graph, "Graph") and "edges" in saved:
        for node, saved_node in zip(graph.nodes(), saved["nodes"], strict=True):
            _restore_edge_order(node, saved_node)
        if is_a(graph, "SDFGState"):
            saved["edges"] = _in_order_of(graph, saved["edges"])


def _in_order_of(state: Any, saved_edges: list[dict[str, Any]]) -> list[dict[str, Any]]:
    by_ends = collections.defaultdict(list)
    for edge in saved_edges:
        ends = int(edge["src"]), edge["src_connector"], int(edge["dst"]), edge["dst_connector"]
        by_ends[ends].append(edge)
    ids = {id(node): number for number, node in enumerate(state.nodes())}
    return [
        by_ends[ids[id(edge.src)], edge.src_conn, ids[id(edge.dst)], edge.dst_conn].pop(0)
        for edge in state.edges()
    ]


def _save(sdfg: Any, function: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    script = ScriptWriter(sdfg).script(_STAGE, function, arguments, keywords)
    with stages.unobserved():
        graph = _as_json(copy.deepcopy(sdfg))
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
