"""Prints the result of a Numba pass in a form that does not depend on the order of its work.

The text leaves out the order of blocks, their labels, the names of variables, and the order among
neighbouring phis, copies and `del`s that do not depend on each other. block_order.py compares it.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from lockstep_probe import is_a

ADDRESS = re.compile(r"0x[0-9a-f]{6,}")
_LLVM_LOCAL = re.compile(r'%"[^"]*"|^"?[\w.$-]+"?(?=:$)', re.MULTILINE)
_LABEL_FIELDS = ("target", "truebr", "falsebr")


def _in_flow_order(blocks: dict[int, Any]) -> list[int]:
    """The labels that can be reached from the entry."""
    seen: dict[int, None] = {}
    pending = [min(blocks)] if blocks else []
    while pending:
        label = pending.pop()
        if label in blocks and label not in seen:
            seen[label] = None
            if blocks[label].is_terminated:
                pending += reversed(blocks[label].terminator.get_targets())
    return list(seen)


def _is_move(statement: Any) -> bool:
    """Whether the statement is a phi, copy or `del`, which passes insert between blocks."""
    if not is_a(statement, "Assign"):
        return is_a(statement, "Del")
    value = statement.value
    return is_a(value, "Var") or (is_a(value, "Expr") and value.op in ("phi", "null"))


def _written_by(move: Any) -> str:
    return str(move.value if is_a(move, "Del") else move.target.name)


def _steps(body: list[Any]) -> Iterator[list[Any]]:
    """The statements in groups. Those of one group may come in any order."""
    for are_moves, statements in itertools.groupby(body, _is_move):
        if not are_moves:
            yield from ([statement] for statement in statements)
            continue
        groups: dict[int, list[Any]] = defaultdict(list)
        last_read: dict[str, int] = defaultdict(int)
        last_written: dict[str, int] = defaultdict(int)
        for move in statements:
            target = _written_by(move)
            source = move.value.name if is_a(move.value, "Var") else ""
            group = 1 + max(last_read[target], last_written[target], last_written[source])
            groups[group].append(move)
            last_written[target], last_read[source] = group, max(last_read[source], group)
        yield from groups.values()


class _Printer:
    def __init__(self, state: Any) -> None:
        self._blocks = state.func_ir.blocks
        self._types = state.get("typemap") or {}
        self._signatures = state.get("calltypes") or {}
        self._labels = {label: i for i, label in enumerate(_in_flow_order(self._blocks))}
        self._numbers: dict[str, int] = {}

    def lines(self) -> Iterator[str]:
        blocks = [list(_steps(self._blocks[label].body)) for label in self._labels]
        # The other statements number the variables first, since their order means something.
        moves = defaultdict(list)
        for statement in (each for block in blocks for step in block for each in step):
            if _is_move(statement):
                moves[_written_by(statement)].append(statement)
            else:
                self._statement(statement)
        while known := [name for name in self._numbers if name in moves]:
            for move in itertools.chain.from_iterable(map(moves.pop, known)):
                self._statement(move)
        for number, block in enumerate(blocks):
            yield f"block {number}:"
            for step in block:
                # The moves that are left write what nothing reads.
                live = [
                    each for each in step if not (_is_move(each) and _written_by(each) in moves)
                ]
                yield from sorted(f"    {self._statement(each)}" for each in live)

    def _statement(self, statement: Any) -> str:
        if is_a(statement, "Del"):
            return f"del v{self._numbers[statement.value]}"
        if not is_a(statement, "Assign"):
            return self._value(statement)
        value = self._value(statement.value)
        kind = self._types.get(statement.target.name)
        return f"{self._value(statement.target)}{'' if kind is None else f': {kind}'} = {value}"

    def _value(self, value: Any) -> str:
        if is_a(value, "Var"):
            return f"v{self._numbers.setdefault(value.name, len(self._numbers))}"
        if isinstance(value, list | tuple):
            return f"({', '.join(map(self._value, value))})"
        if isinstance(value, dict):
            return self._value(list(value.items()))
        if not is_a(value, "Inst"):
            return str(value)
        name, fields = type(value).__name__, dict(vars(value))
        if is_a(value, "Expr"):
            name, fields = value.op, dict(value._kws)
        if name == "phi":
            edges = zip(value.incoming_blocks, value.incoming_values, strict=True)
            numbered = [(self._labels[label], var) for label, var in edges if label in self._labels]
            fields = {"incoming": sorted(numbered, key=lambda edge: edge[0])}
        if is_a(value, "Terminator"):
            fields |= {key: self._labels.get(fields[key]) for key in _LABEL_FIELDS if key in fields}
        fields.pop("loc", None)
        text = ", ".join(f"{key}={self._value(field)}" for key, field in fields.items())
        signature = self._signatures.get(value)
        return f"{name}({text}){'' if signature is None else f' as {signature}'}"


def _llvm_text(module: Any) -> str:
    numbers: dict[str, int] = {}

    def number(name: re.Match[str]) -> str:
        return "%" + str(numbers.setdefault(name[0].strip('%"'), len(numbers)))

    return _LLVM_LOCAL.sub(number, str(module))


def answer_text(state: Any) -> str:
    lines = [*_Printer(state).lines(), f"returns {state.get('return_type')}"]
    text = ADDRESS.sub("0x", "\n".join(lines))
    if state.get("cr") is not None:
        text += "\n" + _llvm_text(getattr(state.get("library"), "_module", ""))
    return text + "\n"
