"""Prints any value inside an IR as one line of text, which is the same in every process.

Each class gets a printer when it is first met. Order is kept, except in sets: code that leaks a
set's order is at fault where it iterates over the set. Objects are only read. Their own printers
are the last resort, as they may sort, fill caches and be slow. Probes add printers for their
compilers' classes with `register_printers`.
"""

import ast
import enum
import hashlib
import re
import sys
import types
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any

from .attributes import attributes

Printer = Callable[[Any], str]

# Fields that cannot reach the code, or that point back up the IR.
_IGNORED_FIELDS = frozenset({"location", "loc", "parent"})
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
_choosers: list[Callable[[type], Printer | None]] = []


def show(value: Any) -> str:
    """The value as one line, without addresses, and with its sets sorted."""
    return _printers[type(value)](value)


def register_printers(choose: Callable[[type], Printer | None]) -> None:
    """Extends `show`. `choose` takes a class, and returns a printer for its instances or None."""
    _choosers.append(choose)
    _printers.clear()


def is_record(value: object) -> bool:
    """Whether the value is an object of the program's own, best described by its attributes."""
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__"):
        return True
    is_standard = str(kind.__module__).partition(".")[0] in sys.stdlib_module_names
    return not is_standard and _printers[kind] is _by_repr and bool(attributes(value))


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
}


def field_printer(kind: type, fields: Iterable[str]) -> Printer:
    """A printer that gives "Class(1, 'a')". It leaves out `location`, `loc` and `parent`."""
    names = [name for name in fields if name not in _IGNORED_FIELDS]

    def print_fields(value: Any) -> str:
        return f"{kind.__name__}({_items([getattr(value, name, None) for name in names])})"

    return print_fields


def _by_repr(value: Any) -> str:
    return _ADDRESS.sub("0x", " ".join(repr(value).split()))


def _choose_printer(kind: type) -> Printer:
    if issubclass(kind, enum.Enum):
        return lambda member: str(member._name_ or member._value_)
    for choose in _choosers:
        if (printer := choose(kind)) is not None:
            return printer
    for base in kind.__mro__:
        name = f"{str(base.__module__).partition('.')[0]}.{base.__name__}"
        if name in _BY_CLASS_NAME:
            return _BY_CLASS_NAME[name]
    if issubclass(kind, str):
        return str.__repr__
    if issubclass(kind, int | float | complex | bytes | types.NoneType):
        return repr
    if issubclass(kind, ast.AST):
        return _SYNTAX.get(kind) or field_printer(kind, [f for f in kind._fields if f != "ctx"])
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
    if (fields := getattr(kind, "__dataclass_fields__", None)) is not None:
        return field_printer(kind, fields)
    return _by_repr
