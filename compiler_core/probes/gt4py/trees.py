"""GT4Py's trees: how they are printed, and how passes over them are hooked.

Importing this module teaches `show` the classes of GT4Py. DaCe's probe covers the SDFGs.
"""

import functools
import inspect
from types import ModuleType
from typing import Any

from lockstep_probe import (
    Kind,
    Printer,
    Stage,
    Wrap,
    as_stage,
    field_printer,
    is_a,
    register_printers,
    replace,
    show,
    wants_inner_stages,
)

# Fields that cannot reach the code, or that point back up the tree.
_IGNORED_FIELDS = ("location", "loc", "parent")


def _choose_printer(kind: type) -> Printer | None:
    for base in kind.__mro__:
        if base.__name__ == "Connectivity" and str(base.__module__).startswith("gt4py."):
            return lambda table: show(table.__gt_type__())
    fields = getattr(kind, "__datamodel_fields__", None)
    return None if fields is None else field_printer(kind, fields.keys())


register_printers(_choose_printer)


@functools.cache
def _tree_fields(kind: type) -> list[str] | None:
    """None for a class that is no node of a tree."""
    is_tree = any(base.__name__ in ("Node", "ScheduleTreeNode") for base in kind.__mro__)
    fields = getattr(kind, "__datamodel_fields__", getattr(kind, "__dataclass_fields__", None))
    if not is_tree or fields is None or hasattr(kind, "__properties__"):
        return None
    names = fields.keys()
    return [name for name in names if name not in _IGNORED_FIELDS]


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


def _tree_text(root: Any) -> str:
    """One node to a line. Not recursive, as a tree can be as deep as Python allows."""
    lines = []
    waiting = [(root, "", "")]
    while waiting:
        value, indent, label = waiting.pop()
        heading, children = _split(value)
        lines.append(f"{indent}{label}{heading}")
        waiting += [(child, indent + " ", name) for name, child in reversed(children)]
    return "\n".join([*lines, ""])


def tree_stage(name: str, kind: Kind, ir: Any = None, **details: Any) -> Stage:
    """A stage that takes or returns a tree."""
    return Stage(name, kind, ir, ir_text=_tree_text, **details)


def tree_pass(name: str, root_class: str, kind: Kind = Kind.OPAQUE, *, once: bool = False) -> Wrap:
    """For a pass that takes a whole tree and returns the next. On a subtree it is no stage."""

    def describe(*arguments: Any, **keywords: Any) -> Stage | None:
        if not wants_inner_stages():
            return None
        roots = [value for value in (*arguments, *keywords.values()) if is_a(value, root_class)]
        return tree_stage(name, kind, roots[0], returns_ir=True, once=once) if roots else None

    return as_stage(describe)


class _OutermostVisit:
    """A visitor's `visit`, hooked for the outermost call alone.

    A plain wrapper would add a frame to each level of the recursion, and could overflow the stack.
    """

    def __init__(self, visitor: type, wrap: Wrap) -> None:
        self._visitor = visitor
        self._own = vars(visitor).get("visit")
        self._wrap = wrap

    def __get__(self, instance: Any, owner: Any) -> Any:
        if self._own is not None:
            visit = self._own.__get__(instance, owner)
        else:
            visit = super(self._visitor, owner if instance is None else instance).visit  # type: ignore[arg-type]
        return self._wrap(visit) if instance is not None and wants_inner_stages() else visit


def watch_visitor(visitor: Any, root_class: str, *, once: bool = False) -> None:
    wrap = tree_pass(visitor.__name__.lstrip("_"), root_class, once=once)
    if isinstance(vars(visitor).get("apply"), classmethod):
        replace(visitor, "apply", wrap)
    if hasattr(visitor, "visit"):
        visitor.visit = _OutermostVisit(visitor, wrap)


def defined_in(module: ModuleType) -> list[tuple[str, Any]]:
    """The functions and classes that a module defines, as opposed to those it imports."""
    return [
        (name, value)
        for name, value in vars(module).items()
        if (inspect.isfunction(value) or inspect.isclass(value))
        and (value.__module__, value.__name__) == (module.__name__, name)
    ]
