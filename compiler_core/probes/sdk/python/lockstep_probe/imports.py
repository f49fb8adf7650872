"""Calls back as soon as a module has run, before any other can take names from it."""

import sys
import threading
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import note_failure

Callback = Callable[[ModuleType], None]


def _matches(name: str, key: str) -> bool:
    return name == key or (key[-1] == "." and name.startswith(key))


def _guarded(callback: Callback, *, essential: bool) -> Callback:
    def call(module: ModuleType) -> None:
        try:
            callback(module)
        except Exception as error:
            note_failure(f"watch {module.__name__}", error, essential=essential)

    return call


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, loader: Any, callbacks: list[Callback]) -> None:
        self._loader = loader
        self._callbacks = callbacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__spec__.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        for callback in self._callbacks:
            callback(module)


class _Finder:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callback]] = {}
        self._searching: set[tuple[int, str]] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        callbacks = [
            callback
            for key, group in self.callbacks.items()
            if _matches(name, key)
            for callback in group
        ]
        # The other finders may ask all the others too.
        search = (threading.get_ident(), name)
        if not callbacks or search in self._searching:
            return None
        self._searching.add(search)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            specs = (finder.find_spec(name, path, target) for finder in finders)
            spec = next(filter(None, specs), None)
        finally:
            self._searching.discard(search)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, callbacks)  # type: ignore[assignment]
        return spec


FINDER = _Finder()
sys.meta_path.insert(0, FINDER)


def after_import(name: str, callback: Callback, *, essential: bool = False) -> None:
    """A name that ends in a dot stands for every module below that package.

    A fault in an essential callback may cost a compiler's final code.
    """
    callback = _guarded(callback, essential=essential)
    known = FINDER.callbacks
    FINDER.callbacks = {**known, name: [*known.get(name, []), callback]}
    for loaded in [loaded for loaded in list(sys.modules) if _matches(loaded, name)]:
        callback(sys.modules[loaded])
