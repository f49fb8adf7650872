"""Edits that keep the order of insertion where a set is made.

The project's own ordered set is the first choice, since it has all of a set's operations. Otherwise
a dict takes the set's place, if its uses allow that (uses.py).
"""

import ast
import collections
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .source import Edit, Proposal, Rank, Reading, Source, Sources, name_of
from .uses import DictUses, NeedsSetError, as_dict, is_maker, mentions, retype

_IMPORT = re.compile(
    rb"^from ([\w.]+) import (?:\([^)]*?|[^\n(]*?)\b((?:Ordered|Stable|Indexed)Set)\b(?! as)", re.M
)
_DEFINITION = re.compile(rb"^class ((?:Ordered|Stable|Indexed)Set)\b", re.M)
_SET_USE = (
    rb"(?:\[[^]\n]*\])?(?:\.(?:add|discard|remove|update|union|intersection|difference|is[sd])"
    rb"| *[|&^-]=? )"
)
_MOST_FILES = 5000
_OPERATIONS = ("union", "intersection", "difference", "symmetric_difference", "copy")


def _top_folder(path: Path) -> Path:
    """The outermost package around a file, or for a script its folder."""
    top = path.parent
    while (top.parent / "__init__.py").exists():
        top = top.parent
    return top


@functools.cache
def _files_in(top: Path) -> dict[Path, bytes]:
    files = top.rglob("*.py") if (top / "__init__.py").exists() else top.glob("*.py")
    readable = sorted(file for file in files if file.is_file() and os.access(file, os.R_OK))
    return {file: file.read_bytes() for file in readable[:_MOST_FILES]}


def _is_used_elsewhere(source: Source, name: str) -> bool:
    """Whether another file of the project has that name. Raises NeedsSetError for a set's use."""
    mention = rb"(?:\.|import [^\n]*\b)" + re.escape(name.encode()) + rb"\b"
    as_set = rb"\b" + re.escape(name.encode()) + _SET_USE
    files = _files_in(_top_folder(Path(source.path)))
    others = [
        content
        for file, content in files.items()
        if file != Path(source.path) and name.encode() in content and re.search(mention, content)
    ]
    if any(re.search(as_set, content) for content in others):
        raise NeedsSetError
    return bool(others)


@functools.cache
def _imports_in(top: Path) -> list[tuple[str, str]]:
    """The modules and names of the ordered sets that a project uses, the most used first."""
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    is_package = (top / "__init__.py").exists()
    for file, content in _files_in(top).items():
        own = ".".join(file.relative_to(top.parent if is_package else top).with_suffix("").parts)
        counts.update((module.decode(), name.decode()) for module, name in _IMPORT.findall(content))
        counts.update((own, name.decode()) for name in _DEFINITION.findall(content))
    return [each for each, _ in counts.most_common() if not each[0].startswith(".")]


def _ordered_set(source: Source) -> tuple[str, list[Edit]] | None:
    """The name of the project's ordered set, and the edit that imports it."""
    if known := _IMPORT.search(source.content) or _DEFINITION.search(source.content):
        return known.groups()[-1].decode(), []
    for module, name in _imports_in(_top_folder(Path(source.path)))[:1]:
        return name, source.add_import(f"from {module.removesuffix('.__init__')} import {name}")
    return None


def _is_operation(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp):
        return isinstance(node.op, ast.Sub | ast.BitAnd | ast.BitOr | ast.BitXor)
    return isinstance(node, ast.Call) and name_of(node) in _OPERATIONS


def _is_factory(source: Source, node: ast.AST) -> bool:
    """As in `defaultdict(set)` and `field(default_factory=set)`."""
    parent = source.parent(node)
    return (isinstance(node, ast.Name) and node.id == "set") and (
        name_of(parent) == "defaultdict" or getattr(parent, "arg", "") == "default_factory"
    )


def _makers(source: Source, line: int) -> list[ast.expr]:
    """The expressions that may have made a set while that line ran."""
    nodes = source.on_line(line)
    found = [node for node in nodes if is_maker(node) or _is_operation(node)]
    # A factory is called where an item is first asked for, or where an object is made.
    names = set(map(name_of, nodes))
    for node in ast.walk(source.tree) if not found else ():
        if isinstance(node, ast.expr) and _is_factory(source, node):
            around = (source.statement_of(node), *source.ancestors(node))
            owners = [
                getattr(each, "name", "") for each in around if isinstance(each, ast.ClassDef)
            ]
            if names.intersection(owners + list(map(name_of, _targets(around[0])))):
                found.append(node)
    return found


def _targets(statement: ast.AST) -> list[ast.expr]:
    if isinstance(statement, ast.Assign):
        return statement.targets
    return [statement.target] if isinstance(statement, ast.AnnAssign | ast.AugAssign) else []


def _feeders(source: Source, node: ast.expr, seen: set[ast.AST]) -> Iterator[ast.expr]:
    """The expressions in the file that make the sets whose order `node` takes over."""
    if node in seen:
        return
    seen.add(node)
    inputs: list[ast.expr] = []
    if is_maker(node) or _is_factory(source, node):
        yield node
    if isinstance(node, ast.SetComp | ast.GeneratorExp | ast.ListComp):
        inputs = [each.iter for each in node.generators]
    elif isinstance(node, ast.BinOp):
        inputs = [node.left] + [node.right] * isinstance(node.op, ast.BitOr | ast.BitXor)
    elif isinstance(node, ast.Call) and _is_operation(node):
        inputs = [getattr(node.func, "value", node), *node.args * (name_of(node) == "union")]
    elif isinstance(node, ast.Call) and is_maker(node):
        inputs = node.args
    elif isinstance(node, ast.Name | ast.Attribute):
        for parent in map(source.parent, mentions(source, node)):
            call = source.parent(parent)
            if name_of(parent) == "update" and isinstance(call, ast.Call):
                inputs += call.args
            elif _targets(parent) and (value := getattr(parent, "value", None)) is not None:
                inputs.append(value)
    for each in inputs + _targets(source.parent(node)):
        yield from _feeders(source, each, seen)


def _as_ordered(source: Source, maker: ast.expr, name: str) -> list[Edit]:
    if isinstance(maker, ast.Set):
        edits = source.wrap(maker, f"{name}([", "])", trim=1)
    elif isinstance(maker, ast.SetComp):
        edits = source.wrap(maker, f"{name}(", ")", trim=1)
    else:
        edits = source.replace(getattr(maker, "func", maker), name)
    return edits + retype(source, getattr(source.parent(maker), "annotation", None), name)


def _with_ordered_set(source: Source, maker: ast.expr) -> Iterator[Proposal]:
    if (ordered := _ordered_set(source)) is None or name_of(maker) == "WeakSet":
        return
    name, imports = ordered
    family = list(_feeders(source, maker, set()))
    choices = [[_as_ordered(source, each, name) for each in some] for some in (family[:1], family)]
    if isinstance(maker, ast.BinOp) and not is_maker(maker.left):
        choices.append([source.wrap(maker.left, f"{name}(", ")")])
    for choice in filter(None, choices):
        edits = imports + [edit for edits in choice for edit in edits]
        yield Proposal(f"keep the order of insertion with {name}", Rank.INSERTION, edits)


def _filtered(source: Source, maker: ast.expr) -> list[Edit]:
    """Rewrites `a - b` and `a & b` as a walk over `a`."""
    if not isinstance(maker, ast.BinOp) or not isinstance(maker.op, ast.Sub | ast.BitAnd):
        raise NeedsSetError
    sides = []
    for side in (maker.left, maker.right):
        if isinstance(side, ast.Call) and name_of(side) == "keys":
            side = getattr(side.func, "value", side)
        elif isinstance(side, ast.Call) and is_maker(side) and side.args and side is maker.left:
            side = side.args[0]
        sides.append(side)
    # The right side is evaluated again for each element.
    if not isinstance(sides[1], ast.Name | ast.Attribute):
        raise NeedsSetError
    left, right = map(source.text_of, sides)
    test = "not in" if isinstance(maker.op, ast.Sub) else "in"
    each = next(name for name in ("key", "item", "item_") if name not in left + right)
    walk = f"for {each} in {left} if {each} {test} {right}"
    is_walked = isinstance(source.parent(maker), ast.For | ast.comprehension)
    is_unique = sides[0] is maker.left or name_of(maker.left) == "keys"
    return source.replace(
        maker, f"[{each} {walk}]" if is_walked and is_unique else f"{{{each}: None {walk}}}"
    )


def _with_dict(source: Source, maker: ast.expr) -> Iterator[Proposal]:
    uses = DictUses(source)
    try:
        if _is_factory(source, maker):
            edits = source.replace(maker, "dict")
            for target in _targets(source.statement_of(maker)):
                is_table = name_of(source.parent(maker)) == "defaultdict"
                uses.follow_variable(ast.Subscript(target, target) if is_table else target)
        else:
            edits = as_dict(source, maker) if is_maker(maker) else _filtered(source, maker)
            uses.follow(maker)
        uses.finish(maker)
        elsewhere = [_is_used_elsewhere(source, name) for name in uses.public_names]
    except NeedsSetError:
        return
    rank = Rank.ESCAPING if uses.has_escaped or any(elsewhere) else Rank.INSERTION
    is_constant = isinstance(maker, ast.Set) and all(
        isinstance(each, ast.Constant) for each in maker.elts
    )
    if is_constant and set(uses.edits) <= set(edits):
        values = [ast.dump(each) for each in getattr(maker, "elts", [])]
        if len(set(values)) == len(values):
            yield Proposal("make the set a list", rank, source.wrap(maker, "[", "]", trim=1))
            return
    yield Proposal("keep the order of insertion with a dict", rank, edits + uses.edits)


def propose(sources: Sources, reading: Reading) -> Iterator[Proposal]:
    """If the line has read sets from several places, their best edits are also tried at once."""
    firsts = []
    for place in reading.made_at if reading.kind == "set" else ():
        if (found := sources.at(place)) is None:
            continue
        source, line = found
        proposals = []
        for maker in _makers(source, line):
            ordered = list(_with_ordered_set(source, maker))
            proposals += ordered
            for each in _with_dict(source, maker):
                each.rank = max(each.rank, Rank.LARGE) if ordered else each.rank
                proposals.append(each)
        yield from proposals
        firsts += proposals[:1]
    if len(firsts) > 1:
        edits = [edit for each in firsts for edit in each.edits]
        yield Proposal(firsts[0].about, max(each.rank for each in firsts), edits)
