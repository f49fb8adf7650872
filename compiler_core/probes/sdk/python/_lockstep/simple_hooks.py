"""The three wrappers that are enough for most compilers. Each is a short use of `as_stage`."""

import inspect
from collections.abc import Callable
from typing import Any

from . import gap, stages
from .adapters import outlives_calls
from .hooks import Essential, Function, Wrap, as_stage
from .identity import Identity, identity
from .plain_text import plain_text
from .stages import Kind, Stage
from .units import Sources


def _receivers(function: Function) -> int:
    """1 if the function's first parameter is `self` or `cls`, and otherwise 0."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    return int(code is not None and code.co_varnames[:1] in (("self",), ("cls",)))


def _identity(function: Function, name: str, arguments: Any, keywords: Any) -> Identity:
    variant = plain_text([arguments[_receivers(function) :], sorted(keywords.items())])
    return identity(name, variant, tool=str(function.__module__).partition(".")[0])


def unit(identify: Callable[..., str | Identity] | None = None) -> Wrap:
    """For the function that compiles one program. The stages that it calls belong to that unit.

    Runs pair their units by name and by the function's arguments, apart from `self`. `identify`
    takes those arguments. It returns the unit's name, which is by default the function's, or a
    whole `Identity` if some argument differs from run to run.
    """

    def wrap(function: Function) -> Function:
        def describe(*arguments: Any, **keywords: Any) -> Stage:
            def identify_call() -> Identity:
                name = identify(*arguments, **keywords) if identify else function.__name__
                if isinstance(name, Identity):
                    return name
                return _identity(function, name, arguments, keywords)

            return Stage(function.__qualname__, Kind.DRIVER, identity=identify_call)

        return as_stage(describe, essential=True)(function)

    return Essential(wrap)


def stage(
    name: str | Callable[..., str] = "",
    *,
    ir: Callable[..., Any] | None = None,
    in_place: bool = False,
    text: Callable[[Any], str] = plain_text,
    kind: Kind = Kind.PASS,
) -> Wrap:
    """For a pass: a function that takes IR, and returns the new IR or changes it in place.

    The IR is the first argument after `self`, or `self` if there is no other, or what `ir` picks
    from the arguments. A result of None means that the pass worked in place. Set `in_place` if such
    a pass returns something else. `name` is by default the function's, and may be a function of the
    arguments. `text` prints IR that has no adapter.
    """

    def wrap(function: Function) -> Function:
        receivers = _receivers(function)

        def describe(*arguments: Any, **keywords: Any) -> Stage:
            label = name(*arguments, **keywords) if callable(name) else name
            label = label or function.__qualname__
            values = [*arguments[receivers:], *keywords.values(), *arguments[:receivers], None]
            given = ir(*arguments, **keywords) if ir else values[0]
            if not stages.in_stage() and not outlives_calls(given):
                gap(f"{label} ran outside any unit, so it was not traced", essential=False)
            owner = (id(function), *map(id, arguments[:receivers]))
            return Stage(label, kind, given, not in_place, ir_text=text, owner=owner)

        return as_stage(describe)(function)

    return wrap


def output(name: str = "code", *, code: Callable[[Any], str | bytes] | None = None) -> Wrap:
    """For the function that returns the final code, which Lockstep compares byte for byte.

    The result is a `str` or `bytes`, or `code` turns it into one. Called outside a unit, the
    function begins one, as with `unit()`.
    """

    def sources(result: Any) -> Sources:
        content = code(result) if code else result
        if not isinstance(content, str | bytes):
            raise TypeError(f"{name} is a {type(content).__name__}, and not str or bytes")
        return [(name, content)]

    def wrap(function: Function) -> Function:
        def describe(*arguments: Any, **keywords: Any) -> Stage:
            # IR that outlives calls leads to the unit of the passes that ran on it.
            given = next(filter(outlives_calls, (*arguments, *keywords.values())), None)
            described = Stage(function.__qualname__, Kind.DRIVER, given, sources=sources)
            if given is None:
                described.identity = lambda: _identity(
                    function, function.__name__, arguments, keywords
                )
            return described

        return as_stage(describe, essential=True)(function)

    return Essential(wrap)
