"""Edits that put a counter or a digest in place of `id()`, `hash()`, a default repr or a uuid.

A plain counter gives a new number each time, so it is right only if no object's address is shown
twice. Otherwise a helper gives each object one number, on all the file's lines that show the same
objects. Lines in different files would need one helper between them, and get no edit.
"""

import ast
from collections.abc import Iterator

from .source import Edit, Proposal, Rank, Reading, Source, Sources, name_of
from .uses import is_printed

_COUNTER = "_serial_numbers"
_NUMBER_OF = "_number_of"
_HELPER = f'''_numbered = {{}}


def {_NUMBER_OF}(value):
    """Numbers objects by first use. They are kept alive, so that no id comes twice."""
    return _numbered.setdefault(id(value), (len(_numbered), value))[0]
'''
_NUMBER_BY_VALUE = "_number_by_value"
_BY_VALUE_HELPER = f'''_values = {{}}


def {_NUMBER_BY_VALUE}(value):
    """Numbers values by first use. Equal ones get the same number."""
    return _values.setdefault(value, len(_values))
'''
_NO_ADDRESSES = "_without_addresses"
_NO_ADDRESSES_HELPER = f'''def {_NO_ADDRESSES}(value, seen={{}}):
    """Numbers the objects in a default repr, and keeps them alive so that no address recurs."""
    for found in [] if isinstance(value, str) else re.findall(" at 0x[0-9a-f]+", str(value)):
        number, _ = seen.setdefault(found, (len(seen), value))
        value = str(value).replace(found, f" at {{number}}")
    return value
'''
_UUIDS = ("uuid1", "uuid4", "uuid6", "uuid7")


def _counter(source: Source, use: ast.expr) -> list[Edit]:
    definition = source.define(_COUNTER, use, f"{_COUNTER} = itertools.count()\n")
    return source.add_import("import itertools") + definition


def _names(source: Source, line: int, name: str) -> list[ast.Name]:
    return [each for each in source.on_line(line) if isinstance(each, ast.Name) and each.id == name]


def _calls(source: Source, names: list[ast.Name]) -> list[ast.Call]:
    parents = map(source.parent, names)
    return [each for each in parents if isinstance(each, ast.Call) and each.func in names]


def _numbered(source: Source, line: int, reading: Reading, name: str) -> Iterator[Proposal]:
    path = reading.place.rpartition(":")[0]
    shared = [place.rpartition(":") for place in reading.shared]
    if any(other != path for other, _, _ in shared):
        return
    lines = sorted({line, *(int(number) for _, _, number in shared)})
    names = [each for number in lines for each in _names(source, number, name)]
    calls = _calls(source, names)
    if names and len(calls) == len(names) and not shared and name == "id":
        edits = [edit for call in calls for edit in source.replace(call, f"next({_COUNTER})")]
        yield Proposal("count instead of id()", Rank.AT_LINE, _counter(source, calls[0]) + edits)
    elif names:
        new, text = (_NUMBER_OF, _HELPER) if name == "id" else (_NUMBER_BY_VALUE, _BY_VALUE_HELPER)
        edits = [edit for each in names for edit in source.replace(each, new)]
        helper = source.define(new, names[0], text)
        rank = Rank.AT_LINE if name == "id" else Rank.GUESS
        yield Proposal(f"number the objects instead of {name}()", rank, helper + edits)


def _without_repr(source: Source, line: int) -> Iterator[Proposal]:
    for node in source.on_line(line):
        can_be_object = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call)
        if can_be_object and is_printed(source, node):
            edits = source.add_import("import re") + source.wrap(node, f"{_NO_ADDRESSES}(", ")")
            helper = source.define(_NO_ADDRESSES, node, _NO_ADDRESSES_HELPER)
            yield Proposal("print the object's number, not its address", Rank.GUESS, edits + helper)


def _digested(source: Source, line: int) -> Iterator[Proposal]:
    calls = _calls(source, _names(source, line, "hash"))
    edits = source.add_import("import hashlib")
    for call in calls:
        edits += source.replace(call.func, "int(hashlib.sha256(repr")
        edits += source.wrap(call, "", ".encode()).hexdigest()[:15], 16)")
    if calls:
        yield Proposal("take a digest of the repr instead of hash()", Rank.AT_LINE, edits)


def _counted_uuids(source: Source, line: int) -> Iterator[Proposal]:
    calls = [n for n in source.on_line(line) if isinstance(n, ast.Call) and name_of(n) in _UUIDS]
    edits = []
    for call in calls:
        # Callers cut a few digits out of a uuid, so all of them have to change with the count.
        prefix = source.text_of(call.func).removesuffix(name_of(call))
        for name in () if prefix else ("NAMESPACE_OID", "uuid5"):
            edits += source.add_import(f"from uuid import {name}")
        edits += source.replace(
            call, f"{prefix}uuid5({prefix}NAMESPACE_OID, str(next({_COUNTER})))"
        )
    if calls:
        yield Proposal(
            "derive the uuid from a counter", Rank.AT_LINE, _counter(source, calls[0]) + edits
        )


def propose(sources: Sources, reading: Reading) -> Iterator[Proposal]:
    if (found := sources.at(reading.place)) is None:
        return
    source, line = found
    if reading.kind == "address":
        yield from _numbered(source, line, reading, "id")
        yield from _without_repr(source, line) if not _names(source, line, "id") else ()
    elif reading.kind == "hash":
        yield from _digested(source, line) if not reading.is_repr_unfit else ()
        yield from _numbered(source, line, reading, "hash")
    elif reading.kind == "uuid":
        yield from _counted_uuids(source, line)
