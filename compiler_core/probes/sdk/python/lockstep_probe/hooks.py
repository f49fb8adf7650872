"""Ways to put the probe around a compiler's functions. None lets a fault of ours escape."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

import lockstep_probe as probe

from . import history, stages
from .imports import after_import
from .ir_text import is_a
from .stages import Kind, Stage, observing

Function = Callable[..., Any]
Wrap = Callable[[Function], Function]
# Takes a call's arguments. None: this call is no stage.
Describe = Callable[..., Stage | None]

_REPRODUCING = probe.requested("reproduce")


def replace(owner: Any, name: str, wrap: Wrap) -> None:
    """Wraps a module's function, or a class's own or inherited method of any kind."""
    member = inspect.getattr_static(owner, name)
    if isinstance(member, classmethod | staticmethod):
        wrapper = functools.wraps(member.__func__)(wrap(member.__func__))
        setattr(owner, name, type(member)(wrapper))
    else:
        setattr(owner, name, functools.wraps(member)(wrap(member)))


def report_missing(module_name: str, name: str, *, essential: bool = False) -> None:
    clause = f"this version of {module_name} has no {name}, so it is not traced"
    probe.report_gap(clause, essential=essential)


def hook(
    module_name: str, path: str, wrap: Wrap, *, optional: bool = False, essential: bool = False
) -> None:
    """Wraps `function` or `Class.method` on import.

    An optional one is in some versions only. Without an essential one, the probe would miss final
    code or leave a cache warm.
    """

    def install(module: ModuleType) -> None:
        *owners, name = path.split(".")
        try:
            replace(functools.reduce(getattr, owners, module), name, wrap)
        except AttributeError:
            if not optional:
                report_missing(module_name, path, essential=essential)

    after_import(module_name, install, essential=essential)


def as_stage(describe: Describe, *, essential: bool = False) -> Wrap:
    """An essential stage begins a unit or ends in code."""

    def wrap(function: Function) -> Function:
        if _REPRODUCING:
            from . import reproducer

            function = reproducer.watched(function)
        what = f"trace {function.__qualname__}"

        def run_stage(*arguments: Any, **keywords: Any) -> Any:
            frame = None
            with observing(what, essential=essential):
                stage = describe(*arguments, **keywords)
                frame = None if stage is None else stages.enter(stage)
            if frame is None:
                return function(*arguments, **keywords)
            try:
                if history.VARIED:
                    with history.rehearsed(function, frame.stage.ir, (arguments, keywords)):
                        result = function(*arguments, **keywords)
                else:
                    result = function(*arguments, **keywords)
            except BaseException as error:
                with observing(what):
                    stages.leave(frame, error=error)
                raise
            with observing(what):
                stages.leave(frame, result)
            return result

        return run_stage

    return wrap


def hook_essential(module_name: str, path: str, describe: Describe) -> None:
    """Hooks a stage that begins a unit or ends in code."""
    hook(module_name, path, as_stage(describe, essential=True), essential=True)


def afterwards(observe: Callable[..., None]) -> Wrap:
    """Calls `observe` with the result and then the arguments."""

    def wrap(function: Function) -> Function:
        def run_and_observe(*arguments: Any, **keywords: Any) -> Any:
            result = function(*arguments, **keywords)
            with observing(f"observe {function.__qualname__}"):
                observe(result, *arguments, **keywords)
            return result

        return run_and_observe

    return wrap


def add_key(name: str, key: object) -> None:
    """Gives the unit in progress a cache key."""
    frame = stages.innermost()
    if frame is not None and frame.unit is not None and not history.rehearsing():
        frame.unit.add_key(name, str(key))


def tree_pass(name: str, root_class: str, kind: Kind = Kind.OPAQUE, *, once: bool = False) -> Wrap:
    """For a pass that takes a whole tree and returns the next. On a subtree it is no stage."""

    def describe(*arguments: Any, **keywords: Any) -> Stage | None:
        if not stages.wants_inner_stages():
            return None
        roots = [value for value in (*arguments, *keywords.values()) if is_a(value, root_class)]
        return Stage(name, kind, roots[0], returns_ir=True, once=once) if roots else None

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
        return self._wrap(visit) if instance is not None and stages.wants_inner_stages() else visit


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


def report_version(package: str, module_name: str = "") -> None:
    """Adds a package to the check's toolchain, once it or that module of it is imported."""

    def report(_: ModuleType) -> None:
        if version := getattr(sys.modules.get(package), "__version__", None):
            probe.append_line("tools", f"{package}\t{version}")

    after_import(module_name or package, report)
