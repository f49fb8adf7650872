"""Any value inside an IR as one line of text, the same in every process.

Order is kept, except in sets: code that leaks a set's order is at fault where it reads the set.
Objects are only read. Their own printers are avoided, as they sort, fill caches and are slow.
"""

import ast
import enum
import hashlib
import re
import types
from collections.abc import Callable, Mapping, Set
from typing import Any

Printer = Callable[[Any], str]

# What cannot reach the code, or points back up the IR.
_IGNORED_PROPERTIES = frozenset(
    {"guid", "debuginfo", "orig_sdfg", "transformation_hist", "is_collapsed", "build_folder"}
    | {"logical_groups", "hash", "sdfg", "_arrays"}
)
_IGNORED_FIELDS = frozenset({"location", "loc", "parent"})
# State of DaCe's objects that is not declared as a property.
_UNDECLARED = ("label", "map", "consume", "is_data_src", "start_block")
# Dictionaries that stand for sets. DaCe fills them from sets, in nearly every program.
_UNORDERED = ("_in_connectors", "_out_connectors")
_ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_OPERATORS = {"Add": "+", "Sub": "-", "Mult": "*", "Mul": "*", "Div": "/", "Pow": "**"}
_MOST_REMEMBERED = 20_000


def digest(text: str) -> int:
    """64 bits, and never zero, which in a trace means that there is no IR."""
    hashed = hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=8)
    return int.from_bytes(hashed.digest(), "little") or 1


class _Printers(dict[type, Printer]):
    def __missing__(self, kind: type) -> Printer:
        printer = self[kind] = _choose_printer(kind)
        return printer


_printers = _Printers()


def show(value: Any) -> str:
    return _printers[type(value)](value)


def field_names(kind: type) -> list[str] | None:
    """The fields of a dataclass or of one of GT4Py's data models. None for other classes."""
    fields = getattr(kind, "__datamodel_fields__", getattr(kind, "__dataclass_fields__", None))
    if fields is None or hasattr(kind, "__properties__"):
        return None
    names = fields.keys()
    return [name for name in names if name not in _IGNORED_FIELDS]


def _items(values: Any) -> str:
    return ", ".join([_printers[type(value)](value) for value in values])


def _sequence(values: Any) -> str:
    return f"[{_items(values)}]"


def _set(values: Any) -> str:
    return "{" + ", ".join(sorted(map(show, values))) + "}"


def _mapping(values: Any) -> str:
    return "{" + ", ".join([f"{show(key)}: {show(value)}" for key, value in values.items()]) + "}"


def _array(array: Any) -> str:
    if array.dtype.hasobject or array.size <= 8:
        return f"{array.dtype}({show(array.tolist())})"
    return f"{array.dtype}{list(array.shape)}#{hashlib.blake2b(array.tobytes()).hexdigest()[:16]}"


# By address. Holding the expression keeps the address from being reused.
_expressions: dict[int, tuple[str, Any]] = {}


def _symbolic(expression: Any) -> str:
    known = _expressions.get(id(expression))
    if known is not None:
        return known[0]
    kind = type(expression).__name__
    parts = [show(part) for part in expression._args]
    if hasattr(expression, "_argset"):
        parts.sort()
    if expression.is_Symbol:
        text = str(expression.name)
    elif expression.is_Rational:
        text = str(expression.p) if expression.q == 1 else f"{expression.p}/{expression.q}"
    elif not parts:
        text = str(expression)
    elif kind in _OPERATORS:
        text = "(" + f" {_OPERATORS[kind]} ".join(parts) + ")"
    else:
        text = f"{kind}({', '.join(parts)})"
    if len(_expressions) >= _MOST_REMEMBERED:
        _expressions.clear()
    _expressions[id(expression)] = text, expression
    return text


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


def _binary_operation(node: Any) -> str:
    operator = type(node.op).__name__
    return f"({show(node.left)} {_OPERATORS.get(operator, operator)} {show(node.right)})"


_SYNTAX: dict[type, Printer] = {
    ast.Name: lambda node: str(node.id),
    ast.Constant: lambda node: show(node.value),
    ast.Expr: lambda node: show(node.value),
    ast.Assign: lambda node: f"{_items(node.targets)} = {show(node.value)}",
    ast.Attribute: lambda node: f"{show(node.value)}.{node.attr}",
    ast.Subscript: lambda node: f"{show(node.value)}[{show(node.slice)}]",
    ast.Call: lambda node: f"{show(node.func)}({_items([*node.args, *node.keywords])})",
    ast.BinOp: _binary_operation,
}
_BY_CLASS_NAME: dict[str, Printer] = {
    "sympy.Basic": _symbolic,
    "numpy.ndarray": _array,
    "numpy.generic": lambda number: f"{type(number).__name__}({number})",
    "dace.SymExpr": lambda pair: f"{show(pair.expr)}~{show(pair.approx)}",
    "dace.Range": _range,
    "dace.Indices": lambda subset: _sequence(subset.indices),
    "dace.SubsetUnion": lambda union: _sequence(union.subset_list),
    "dace.typeclass": _type_class,
    "dace.CodeBlock": _code,
    "gt4py.Connectivity": lambda table: show(table.__gt_type__()),
}


def _field_printer(kind: type, names: list[str]) -> Printer:
    def print_fields(value: Any) -> str:
        return f"{kind.__name__}({_items([getattr(value, name, None) for name in names])})"

    return print_fields


def _property_printer(kind: Any) -> Printer:
    """For DaCe's objects. Values that are empty or the default are left out."""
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
                shown = _printers[type(member)](member)
                if shown not in unremarkable:
                    text += label + shown
        return f"<{text}>"

    return print_properties


def _choose_printer(kind: type) -> Printer:
    if issubclass(kind, enum.Enum):
        return lambda member: str(member._name_ or member._value_)
    for base in kind.__mro__:
        name = f"{str(base.__module__).partition('.')[0]}.{base.__name__}"
        if name in _BY_CLASS_NAME:
            return _BY_CLASS_NAME[name]
    if issubclass(kind, str):
        return str.__repr__
    if issubclass(kind, int | float | complex | bytes | types.NoneType):
        return repr
    if issubclass(kind, ast.AST):
        return _SYNTAX.get(kind) or _field_printer(kind, [f for f in kind._fields if f != "ctx"])
    if hasattr(kind, "__properties__"):
        return _property_printer(kind)
    if issubclass(kind, Mapping):
        return _mapping
    if issubclass(kind, list | tuple) or kind.__name__ == "OrderedSet":
        return _sequence
    if issubclass(kind, Set):
        return _set
    if issubclass(kind, type | types.FunctionType | types.MethodType | types.ModuleType):
        return lambda named: str(getattr(named, "__name__", kind.__name__))
    if issubclass(kind, types.SimpleNamespace):
        return lambda namespace: _mapping(vars(namespace))
    if (names := field_names(kind)) is not None:
        return _field_printer(kind, names)
    return lambda value: _ADDRESS.sub("0x", " ".join(repr(value).split()))
