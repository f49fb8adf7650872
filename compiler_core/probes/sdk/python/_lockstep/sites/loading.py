"""Has modules and the main script rewritten as they load (rewriting.py), through a cache."""

import contextlib
import hashlib
import importlib.util
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, FrameType

from .. import is_of_probe
from . import rewriting
from .registry import Role, role_of


class _Cache:
    """Rewritten code, shared by the runs of a check."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        with open(rewriting.__file__, "rb") as file:
            versions = (sys.version, importlib.util.MAGIC_NUMBER, sys.flags.optimize, file.read())
        self._versions = hashlib.sha256(ascii(versions).encode()).digest()

    def load(self, path: str) -> CodeType | None:
        """None if the file cannot be rewritten. Loading it in the usual way will say why."""
        try:
            with open(path, "rb") as file:
                source = file.read()
            name = hashlib.sha256(self._versions + os.fsencode(path) + b"\0" + source).hexdigest()
            entry = os.path.join(self._folder, name)
            code = self._read(entry)
            if code is None:
                code = rewriting.compile_rewritten(source, path)
                self._write(entry, code)
            return rewriting.link(code)
        except (OSError, SyntaxError, ValueError, RecursionError):
            return None

    def _read(self, entry: str) -> CodeType | None:
        try:
            with open(entry, "rb") as file:
                code = marshal.loads(file.read())
        except (OSError, EOFError, ValueError, TypeError):
            return None
        return code if isinstance(code, CodeType) else None

    def _write(self, entry: str, code: CodeType) -> None:
        # Runs may have the same process ids, so one writer is chosen by exclusive creation.
        with contextlib.suppress(OSError):
            os.makedirs(self._folder, exist_ok=True)
            with open(entry + ".partial", "xb") as file:
                file.write(marshal.dumps(code))
            os.replace(entry + ".partial", entry)


def _hook_imports(cache: _Cache) -> None:
    real_get_code = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        is_bystander = is_of_probe(name) or role_of(self.path) is Role.BYSTANDER
        # A subclass may compile in a way of its own.
        if type(self) is SourceFileLoader and not is_bystander:
            return cache.load(self.path) or real_get_code(self, name)
        return real_get_code(self, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def _hook_main(cache: _Cache) -> None:
    """No loader sees the main script, so a profiler hook runs the rewritten one in its place."""
    namespace = vars(sys.modules["__main__"])

    def on_event(frame: FrameType, event: str, argument: object) -> None:
        if frame.f_globals is not namespace:
            return
        sys.setprofile(None)
        path = frame.f_code.co_filename
        if sys.argv[0] == "-c":
            source = sys.orig_argv[-len(sys.argv)]
            # The code may follow its flag without a space, and other flags may lead.
            before = sys.orig_argv[-len(sys.argv) - 1]
            if not (before.startswith("-") and before.endswith("c")):
                source = source.partition("c")[2]
            code: CodeType | None = rewriting.link(rewriting.compile_rewritten(source, path))
        else:
            code = cache.load(path) if frame.f_back is None and os.path.isfile(path) else None
        if code is not None:
            sys.call_tracing(exec, (code, namespace))
            raise SystemExit

    if sys.argv[0] not in ("-m", "-", "") and not sys.flags.inspect:
        sys.setprofile(on_event)


def install(cache_folder: str) -> None:
    cache = _Cache(cache_folder)
    _hook_imports(cache)
    _hook_main(cache)
