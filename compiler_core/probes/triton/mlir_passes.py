"""Runs Triton's MLIR passes one at a time, so that each is a stage.

Triton fills a pass manager through functions named `add_*`. Each call is repeated on a manager of
its own, and those run in place of the full one.
"""

import re
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from lockstep_probe import Function, Kind, Stage, as_stage, note, observing, wants_inner_stages


def _modules(top: ModuleType) -> Iterator[ModuleType]:
    yield top
    for value in list(vars(top).values()):
        if isinstance(value, ModuleType) and value.__name__.startswith(f"{top.__name__}."):
            yield from _modules(value)


def _pipeline(manager: Any) -> str | None:
    """The passes as MLIR lists them. Older versions do not tell."""
    if not hasattr(manager, "get_pipeline_str"):
        return None
    return str(manager.get_pipeline_str()).partition("(")[2].removesuffix(")")


def _fault_in(module: Any) -> str | None:
    return (
        None if not hasattr(module, "verify") or module.verify() else "MLIR's verifier refuses it"
    )


def _describe_pass(name: str, _manager: Any, module: Any, *_: Any, **__: Any) -> Stage:
    return Stage(
        name, Kind.OPAQUE, result_text=lambda _: str(module), fault=lambda _: _fault_in(module)
    )


def _splitting(base: Any) -> Any:
    @as_stage(_describe_pass)
    def run_pass(_name: str, manager: Any, *arguments: Any, **keywords: Any) -> None:
        base.run(manager, *arguments, **keywords)

    class PassManager(base):  # type: ignore[misc]
        def __init__(self, context: Any) -> None:
            super().__init__(context)
            self._context = context
            self._debugs = False
            self._adds = 0
            self._singles: list[tuple[str, Any]] = []

        def enable_debug(self) -> Any:
            self._debugs = True
            return super().enable_debug()

        def add_single(self, add: Function, arguments: Any, keywords: Any) -> None:
            self._adds += 1
            single = base(self._context)
            if self._debugs:
                single.enable_debug()
            add(single, *arguments, **keywords)
            # "tt.func(name{option=1})" is a pass that runs on each function.
            listed = re.sub(r"\{.*|^[\w.]+\(|\)$", "", _pipeline(single) or "")
            self._singles.append((listed or add.__name__.removeprefix("add_"), single))

        def _is_split(self) -> bool:
            whole = _pipeline(self)
            parts = ",".join(_pipeline(single) or "" for _, single in self._singles)
            if whole is not None and whole.replace(" ", "") != parts.replace(" ", ""):
                note("Triton ran a pipeline with passes from a plug-in as one stage.")
                return False
            return len(self._singles) == self._adds and wants_inner_stages()

        def run(self, *arguments: Any, **keywords: Any) -> None:
            if not self._is_split():
                super().run(*arguments, **keywords)
                return
            for name, single in self._singles:
                run_pass(name, single, *arguments, **keywords)

    return PassManager


def _adding_twice(add: Function, manager_class: Any) -> Function:
    def add_twice(*arguments: Any, **keywords: Any) -> Any:
        result = add(*arguments, **keywords)
        if arguments and isinstance(arguments[0], manager_class):
            with observing("split Triton's pipeline"):
                arguments[0].add_single(add, arguments[1:], keywords)
        return result

    return add_twice


def install(_: ModuleType) -> None:
    native: Any = sys.modules["triton._C.libtriton"]
    manager_class = _splitting(native.ir.pass_manager)
    for module in _modules(native):
        for name, value in list(vars(module).items()):
            if name.startswith("add_") and callable(value) and "passes" in module.__name__:
                setattr(module, name, _adding_twice(value, manager_class))
    native.ir.pass_manager = manager_class
