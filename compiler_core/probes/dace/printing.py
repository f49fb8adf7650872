"""Prints an SDFG as the text that is digested and shown in diffs.

The text keeps the order of nodes, edges and arrays, and leaves out what cannot reach the
generated code. Importing this module teaches `show` the classes of DaCe.
"""

from typing import Any

from lockstep_probe import Printer, is_a, register_printers, show

# Properties that cannot reach the code, or that point back up the IR.
_IGNORED_PROPERTIES = frozenset(
    {"guid", "debuginfo", "orig_sdfg", "transformation_hist", "is_collapsed", "build_folder"}
    | {"logical_groups", "hash", "sdfg", "_arrays"}
)
# State of DaCe's objects that is not declared as a property.
_UNDECLARED = ("label", "map", "consume", "is_data_src", "start_block")
# Dictionaries that stand for sets. DaCe fills them from sets, in nearly every program.
_UNORDERED = ("_in_connectors", "_out_connectors", "_symbols", "_symbol_mapping")


def sdfg_text(sdfg: Any) -> str:
    lines: list[str] = []
    _GraphPrinter(sdfg, lines).block(sdfg, "", "")
    return "\n".join([*lines, ""])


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


def _range(subset: Any) -> str:
    """Bounds are inclusive, as DaCe stores them."""
    parts = []
    for (first, last, step), tile in zip(subset.ranges, subset.tile_sizes, strict=False):
        rest = f":{show(step)}:{show(tile)}"
        parts.append(f"{show(first)}..{show(last)}{'' if rest == ':1:1' else rest}")
    return f"[{', '.join(parts)}]"


def _type_class(dtype: Any) -> str:
    fields = vars(dtype).get("_data")
    return str(dtype.ctype) + (show(fields) if fields else "")


def _code(block: Any) -> str:
    if isinstance(block.code, list):
        return "`" + "; ".join(map(show, block.code)) + "`"
    return f"{show(block.language)}:{show(block.code)}" if block.code else "``"


def _property_printer(kind: Any) -> Printer:
    """For a class with DaCe's properties. Values that are empty or the default are left out."""
    defaults = {name: declared.default for name, declared in kind.__properties__.items()}
    plan = [
        (f"_{name}", f" {name}=", default, {show(default), "{}", "[]", "``"} - {"None"})
        for name, default in {**dict.fromkeys(_UNDECLARED), **defaults}.items()
        if name not in _IGNORED_PROPERTIES
    ]

    def print_properties(value: Any) -> str:
        text: str = kind.__name__
        state = value.__dict__
        for key, label, default, unremarkable in plan:
            member = state.get(key, default)
            if member is not default:
                if key in _UNORDERED and len(member) > 1:
                    member = {name: member[name] for name in sorted(member, key=str)}
                shown = show(member)
                if shown not in unremarkable:
                    text += label + shown
        return f"<{text}>"

    return print_properties


_BY_CLASS_NAME: dict[str, Printer] = {
    "SymExpr": lambda pair: f"{show(pair.expr)}~{show(pair.approx)}",
    "Range": _range,
    "Indices": lambda subset: show(list(subset.indices)),
    "SubsetUnion": lambda union: show(list(union.subset_list)),
    "typeclass": _type_class,
    "CodeBlock": _code,
}


def _choose_printer(kind: type) -> Printer | None:
    for base in kind.__mro__:
        if base.__name__ in _BY_CLASS_NAME and str(base.__module__).partition(".")[0] == "dace":
            return _BY_CLASS_NAME[base.__name__]
    return _property_printer(kind) if hasattr(kind, "__properties__") else None


register_printers(_choose_printer)
