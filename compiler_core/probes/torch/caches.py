"""Makes torch.compile's caches cold, and records their keys.

Look-ups miss, so the keys are still computed. The test programs for vector instructions and the
precompiled headers stay warm, since they are no part of a model's code.
"""

import os
import re
import sys
from typing import Any

from lockstep_probe import (
    Function,
    Wrap,
    afterwards,
    cache_key,
    callers_name,
    cold_cache,
    hook,
    is_from_this_run,
    mark_as_from_this_run,
    observing,
    report_cache_entries,
)

_CODE_CACHE = "torch._inductor.codecache"
_AUTOGRAD_CACHE = "torch._functorch._aot_autograd.autograd_cache"
# Files and folders that are named by a hash of their content.
_BY_CONTENT = "[a-z2-7]" * 50
_ENTRIES = (
    *(f"{name}/*" for name in ("aotautograd", "fxgraph", "triton", "locks", "cache", "dynamo")),
    "precompiled_headers/*",
    "vec_isa*",
    f"[a-z2-7][a-z2-7]/{_BY_CONTENT}*",
    "[a-z2-7][a-z2-7]/*.best_config",
    f"{_BY_CONTENT}*/*",
)
# As in "[hash] example_inputs[0]: text".
_KEY_PART = re.compile(r"\[(\w+)\] (.*?): ")


def _report_folder(folder: str) -> None:
    report_cache_entries(folder, *_ENTRIES)


def _at_usual_place(default_folder: Function) -> Function:
    """The folder is named after the user, and its path is in each kernel's debug information."""

    def folder() -> str:
        path = str(default_folder())
        if name := callers_name():
            return os.path.join(os.path.dirname(path), f"torchinductor_{name}")
        return path

    return folder


def _record_key(name: str) -> Wrap:
    def record(result: tuple[str, list[str]], *_: Any, **__: Any) -> None:
        key, lines = result
        parts = [(found[2], found[1][:16]) for found in map(_KEY_PART.match, lines) if found]
        direction = "backward " if any("is_backward]: True" in line for line in lines) else ""
        cache_key(key, f"{direction}{name} cache key", parts)

    return afterwards(record)


def _list_parts(list_if_logged: Function) -> Function:
    """Later releases list the parts of AOTAutograd's key only for their logs."""

    def list_parts(pickler: Any, details: Any, *arguments: Any) -> Any:
        lines = list_if_logged(pickler, details, *arguments)
        if not lines:
            with observing("list the parts of a key"):
                return pickler.debug_lines(details)
        return lines

    return list_parts


def _renew_source(result: tuple[str, str], *_: Any, **__: Any) -> None:
    """Inductor leaves a source alone that is there already, and its time goes into the kernel."""
    path = result[1]
    if path.endswith(".py") and not is_from_this_run(path):
        os.utime(path)
        mark_as_from_this_run(path)


def _graph_miss(_: Function) -> Function:
    def look_up(*_arguments: Any, **_keywords: Any) -> Any:
        # Before 2.6 the result was the graph alone.
        return None if sys.modules["torch"].__version__ < "2.6" else (None, {})

    return look_up


def install() -> None:
    for module in ("cache_dir_utils", "runtime_utils"):
        name = f"torch._inductor.runtime.{module}"
        hook(name, "default_cache_dir", _at_usual_place, optional=True)
        for function in ("cache_dir", "default_cache_dir"):
            hook(name, function, afterwards(_report_folder), optional=True)
    hook(_CODE_CACHE, "write", afterwards(_renew_source))
    hook(_CODE_CACHE, "compiled_fx_graph_hash", _record_key("FX graph"))
    hook(_AUTOGRAD_CACHE, "autograd_cache_key", _record_key("AOTAutograd"))
    hook(_AUTOGRAD_CACHE, "_get_debug_lines_for_cache_key", _list_parts, optional=True)
    hook(_CODE_CACHE, "FxGraphCache._lookup_graph", _graph_miss, essential=True)
    hook(_AUTOGRAD_CACHE, "AOTAutogradCache._lookup", cold_cache())
    hook(_CODE_CACHE, "CacheBase.get_local_cache", lambda _: lambda _cache: {}, essential=True)
    hook("torch._inductor.runtime.autotune_cache", "AutotuneCache.read_best", cold_cache())
