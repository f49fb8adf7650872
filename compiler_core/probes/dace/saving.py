"""Saves the SDFG that goes into one call of a stage, with a script that makes that call again."""

import collections
import copy
import json
from typing import Any

from lockstep_probe import Call, is_a, unobserved

from .script_writer import ScriptWriter


def _as_json(sdfg: Any) -> str:
    """DaCe sorts edges when it saves them, but passes follow their order, so that is restored."""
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


def files_for(sdfg: Any, call: Call) -> dict[str, str]:
    script = ScriptWriter(sdfg).script(call.stage, call.function, call.arguments, call.keywords)
    with unobserved():
        return {"before.sdfg": _as_json(copy.deepcopy(sdfg)), "reproduce.py": script}
