"""Edits that put a counter or a digest in place of `id()`, `hash()`, a default repr or a uuid.

A plain counter gives a new number each time, so it is right only if no object's address is shown
twice. Otherwise a helper gives each object one number, on all the file's lines that show the same
objects. Lines in different files would need one helper between them, and get no edit.
"""

import ast
from collections.abc import Iterator

from .source import Edit, Proposal, Rank, Reading, Source, Sources, name_of

_COUNTER = "_serial_numbers"
_NUMBER_OF = "_number_of"
_HELPER = f'''_numbered = {{}}


def {_NUMBER_OF}(value):
    """Numbers objects by first use. They are kept alive, so that no id comes twice."""
    return _numbered.setdefault(id(value), (len(_numbered), value))[0]
'''
_UUIDS = ("uuid1", "uuid4", "uuid6", "uuid7")


def _define(source: Source, name: str, use: ast.expr, text: str) -> list[Edit]:
    is_there = any(
        getattr(each, "name", "") == name or name in map(name_of, getattr(each, "targets", []))
        for each in source.tree.body
    )
    return [] if is_there else source.define_before(use, text)


def _counter(source: Source, use: ast.expr) -> list[Edit]:
    definition = _define(source, _COUNTER, use, f"{_COUNTER} = itertools.count()\n")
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
        edits = [edit for each in names for edit in source.replace(each, _NUMBER_OF)]
        helper = _define(source, _NUMBER_OF, names[0], _HELPER)
        rank = Rank.AT_LINE if name == "id" else Rank.GUESS
        yield Proposal(f"number the objects instead of {name}()", rank, helper + edits)


def _without_repr(source: Source, line: int) -> Iterator[Proposal]:
    for node in source.on_line(line):
        parent = source.parent(node)
        is_printed = isinstance(parent, ast.FormattedValue) or (
            name_of(parent) in ("str", "repr", "format") and node in getattr(parent, "args", [])
        )
        if is_printed and isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            edits = source.wrap(node, f"{_NUMBER_OF}(", ")")
            helper = _define(source, _NUMBER_OF, node, _HELPER)
            yield Proposal("print the object's number, not its address", Rank.GUESS, helper + edits)


def _digested(source: Source, line: int) -> Iterator[Proposal]:
    calls = _calls(source, _names(source, line, "hash"))
    edits = source.add_import("import hashlib")
    for call in calls:
        edits += source.replace(call.func, "int(hashlib.sha256(repr")
        edits += source.wrap(call, "", ".encode()).hexdigest()[:15], 16)")
    if calls:
        yield Proposal("take a digest of the content instead of hash()", Rank.AT_LINE, edits)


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
        yield from _digested(source, line)
        yield from _numbered(source, line, reading, "hash")
    elif reading.kind == "uuid":
        yield from _counted_uuids(source, line)
