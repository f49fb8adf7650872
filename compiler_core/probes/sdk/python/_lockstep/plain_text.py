"""Prints any ordinary Python value as lines of text. This is the default text of an IR.

Lists, tuples, dictionaries and the attributes of objects are walked in their own order. The value
`[Op(name="add", inputs=["a", "b"])]` gives:

    list
      - Op
        name: 'add'
        inputs: ['a', 'b']

An object that was met before is printed as a reference, so graphs may have cycles. Sets are sorted,
since their order belongs to the stage that iterates over them.
"""

from collections import deque
from collections.abc import Mapping, Set
from typing import Any

from .attributes import attributes
from .value_text import is_record, show

_LONGEST_LINE = 80
# A long linked list would otherwise take space in the square of its length.
_DEEPEST_INDENT = 64


def _is_leaf(value: Any) -> bool:
    return not (isinstance(value, list | tuple | deque | Mapping | Set) or is_record(value))


def _fields(value: Any) -> list[tuple[str, object]]:
    """A cached hash follows the hash seed from the first stage on, so it is left out."""
    return [(name, each) for name, each in attributes(value) if name != "_hash"]


def _summary(value: Any) -> str:
    """One line for a key or a set's element. It follows no references, so it cannot loop."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_summary, value))})"
    if isinstance(value, Set):
        return "{" + ", ".join(sorted(map(_summary, value))) + "}"
    if not is_record(value):
        return show(value)
    leaves = [f"{name}={show(each)}" for name, each in _fields(value) if _is_leaf(each)]
    return f"{type(value).__name__}({', '.join(leaves)})"


def _children(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(f"{_summary(key)}: ", each) for key, each in value.items()]
    if is_record(value):
        return [(f"{name}: ", each) for name, each in _fields(value)]
    return [("- ", each) for each in value]


def _one_line(value: Any) -> str | None:
    if _is_leaf(value) or isinstance(value, Set):
        return _summary(value)
    if isinstance(value, list | tuple) and all(map(_is_leaf, value)):
        return text if len(text := show(value)) <= _LONGEST_LINE else None
    return None


def plain_text(ir: Any) -> str:
    if isinstance(ir, str):
        return ir
    lines = []
    # By address. Holding each object keeps its address from being reused.
    seen: dict[int, tuple[int, Any]] = {}
    waiting = [("", ir, 0)]
    while waiting:
        label, value, depth = waiting.pop()
        text = _one_line(value)
        if text is None and id(value) in seen:
            text = f"{type(value).__name__} #{seen[id(value)][0]} again"
        elif text is None:
            text = type(value).__name__
            # Whether equal tuples are one object is up to the interpreter.
            if not isinstance(value, tuple):
                seen[id(value)] = len(seen), value
            waiting += [(name, child, depth + 1) for name, child in reversed(_children(value))]
        lines.append(f"{'  ' * min(depth, _DEEPEST_INDENT)}{label}{text}\n")
    return "".join(lines)
