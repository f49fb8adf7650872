"""A whole IR as lines of text: an SDFG, or one of GT4Py's trees. Digests are taken from this."""

import functools
from typing import Any

from .value_text import field_names, show


@functools.cache
def _has_base(kind: type, name: str) -> bool:
    return any(base.__name__ == name for base in kind.__mro__)


def is_a(value: object, class_name: str) -> bool:
    """`isinstance` for a class that cannot be imported without changing the order of imports."""
    kind: type = type(value)
    return _has_base(kind, class_name)


def ir_text(ir: Any) -> str:
    lines: list[str] = []
    if is_a(ir, "SDFG"):
        _GraphPrinter(ir, lines).block(ir, "", "")
    else:
        lines = _tree_lines(ir)
    lines.append("")
    return "\n".join(lines)


class _GraphPrinter:
    """Reads the graphs' own tables, because their accessors fill caches."""

    def __init__(self, root: Any, lines: list[str]) -> None:
        self._lines = lines
        # A region's place in this list is part of the names in the generated code.
        self._places = {id(cfg): place for place, cfg in enumerate(vars(root).get("_cfg_list", ()))}

    def block(self, block: Any, indent: str, label: str) -> None:
        state = vars(block)
        place = self._places.get(id(block))
        self._lines.append(
            f"{indent}{label}{show(block)}{'' if place is None else f' cfg {place}'}"
        )
        indent += "  "
        for name, descriptor in state.get("__arrays", {}).items():
            self._lines.append(f"{indent}data {name}: {show(descriptor)}")
        for condition, branch in state.get("_branches", ()):
            self.block(branch, indent, f"if {show(condition)}: ")
        if is_a(block, "SDFGState"):
            self._dataflow(block, indent)
        elif "_nodes" in state:
            self._control_flow(block, indent)

    def _control_flow(self, region: Any, indent: str) -> None:
        numbers = {id(block): number for number, block in enumerate(region._nodes)}
        for number, block in enumerate(region._nodes):
            self.block(block, indent, f"{number}: ")
        for edge in region._edges.values():
            ends = f"{numbers.get(id(edge.src))} -> {numbers.get(id(edge.dst))}"
            self._lines.append(f"{indent}{ends} {show(edge.data)}")

    def _dataflow(self, state: Any, indent: str) -> None:
        add = self._lines.append
        numbers = {}
        for number, node in enumerate(state._nodes):
            numbers[id(node)] = number
            add(f"{indent}{number}: {show(node)}")
            nested = node.__dict__.get("_sdfg")
            if nested is not None:
                self.block(nested, indent + "  ", "")
        for edge in state._edges.values():
            add(
                f"{indent}{numbers.get(id(edge._src))}.{edge._src_conn or ''} -> "
                f"{numbers.get(id(edge._dst))}.{edge._dst_conn or ''} {show(edge._data)}"
            )


@functools.cache
def _tree_fields(kind: type) -> list[str] | None:
    is_tree = _has_base(kind, "Node") or _has_base(kind, "ScheduleTreeNode")
    return field_names(kind) if is_tree else None


def _is_branch(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_branch, value))
    kind: type = type(value)
    return _tree_fields(kind) is not None or (isinstance(value, dict) and len(value) > 1)


def _split(value: Any) -> tuple[str, list[tuple[str, Any]]]:
    if not _is_branch(value):
        return show(value), []
    if isinstance(value, list | tuple):
        return "", [("- ", item) for item in value]
    if isinstance(value, dict):
        return "", [(f"{show(key)}: ", item) for key, item in value.items()]
    kind: type = type(value)
    members = [(name, getattr(value, name, None)) for name in _tree_fields(kind) or ()]
    # Domain inference leaves its results beside the fields.
    annex = getattr(value, "__node_annex__", None)
    members.append(("domain", getattr(annex, "domain", None)))
    heading, children = kind.__name__, []
    for name, member in members:
        if _is_branch(member):
            children.append((f"{name}: ", member))
        elif member is not None:
            heading += f" {name}={show(member)}"
    return heading, children


def _tree_lines(root: Any) -> list[str]:
    """One node to a line. Not recursive, as a tree can be as deep as Python allows."""
    lines = []
    waiting = [(root, "", "")]
    while waiting:
        value, indent, label = waiting.pop()
        heading, children = _split(value)
        lines.append(f"{indent}{label}{heading}")
        waiting += [(child, indent + " ", name) for name, child in reversed(children)]
    return lines
