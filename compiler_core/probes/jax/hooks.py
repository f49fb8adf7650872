"""JAX: a unit is one jitted function for one set of types, from its jaxpr to XLA's code.

JAX lowers a function to StableHLO in one call and compiles that in a later one, which goes on with
the same unit.
"""

import glob
import hashlib
import inspect
import os
import re
import sys
import threading
from collections import OrderedDict
from typing import Any

from lockstep_probe import (
    Function,
    Identity,
    Kind,
    Stage,
    UnitInfo,
    after_import,
    afterwards,
    as_stage,
    cache_key,
    cold_cache,
    current_unit,
    gpu_target,
    hook,
    identity,
    observing,
    report_cache_entries,
    report_version,
)

from .targets import compile_for, require_card
from .xla_dumps import Dump

_COMPILER = "jax._src.compiler"
_KEYS = "jax._src.cache_key"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
# A function may be lowered and never compiled, so only the latest modules are remembered.
_MOST_WAITING = 256

# By the address of each StableHLO module: the module, which keeps the address taken, and its unit.
_lowered: OrderedDict[int, tuple[Any, UnitInfo | None]] = OrderedDict()


class _Thread(threading.local):
    def __init__(self) -> None:
        # The arguments of the compile in progress, until its key has been recorded.
        self.unkeyed: dict[str, Any] | None = None
        self.key_parts: list[tuple[str, str]] = []


_thread = _Thread()


def _stablehlo(module: Any) -> str:
    return str(module.operation.get_asm(enable_debug_info=False))


def _name_of(module: Any) -> str:
    return str(module.operation.attributes["sym_name"]).strip('"')


def _describe_lowering(module_name: str, jaxpr: Any, *_: Any, **keywords: Any) -> Stage:
    def program() -> Identity:
        inner = getattr(jaxpr, "jaxpr", jaxpr)
        where = getattr(inner.debug_info, "func_src_info", None) or ""
        # Closed-over values and their order are up to the tracing, and so are left out.
        types = sorted(each.aval.str_short() for each in inner.invars)
        results = sorted(each.aval.str_short() for each in inner.outvars)
        platforms = list(keywords.get("platforms", ()))
        variant = (os.path.basename(where), types, results, platforms)
        return identity(module_name, variant, [*platforms, *types], "jax")

    def stablehlo(result: Any) -> list[tuple[str, str]]:
        _lowered[id(result.module)] = result.module, current_unit()
        if len(_lowered) > _MOST_WAITING:
            _lowered.popitem(last=False)
        return [("StableHLO", _stablehlo(result.module))]

    return Stage(
        "lowering to StableHLO",
        Kind.OPAQUE,
        jaxpr,
        ir_text=lambda ir: _ADDRESS.sub("", str(ir)),
        sources=stablehlo,
        identity=program,
        origin="tracing to a jaxpr",
    )


def _also_for_target(lower: Function) -> Function:
    if (gpu := gpu_target()) is None:
        return lower

    def lower_twice(module_name: str, jaxpr: Any, *arguments: Any, **keywords: Any) -> Any:
        result = lower(module_name, jaxpr, *arguments, **keywords)
        if tuple(keywords.get("platforms", ())) == ("cpu",):
            compile_for(gpu, module_name, jaxpr)
        else:
            with observing("find the card's architecture", essential=True):
                require_card(gpu)
        return result

    return lower_twice


def _describe_compile(_backend: Any, computation: Any, *_: Any, **__: Any) -> Stage:
    _, unit = _lowered.pop(id(computation), (None, None))

    def program() -> Identity:
        return identity(_name_of(computation), _stablehlo(computation), tool="jax")

    return Stage("compile", Kind.DRIVER, identity=program, resumes=unit)


def _noting_arguments(compile_module: Function) -> Function:
    signature = inspect.signature(compile_module)

    def note_and_compile(*arguments: Any, **keywords: Any) -> Any:
        with observing("read the arguments of a compile"):
            _thread.unkeyed = dict(signature.bind(*arguments, **keywords).arguments)
        return compile_module(*arguments, **keywords)

    return note_and_compile


def _note_key_part(_: None, _total: Any, name: str, add_to: Function) -> None:
    part = hashlib.sha256()
    add_to(part)
    _thread.key_parts.append((name, part.hexdigest()[:16]))


def _record_key(key: str, *_: Any, **__: Any) -> None:
    cache_key(key, parts=_thread.key_parts)
    _thread.unkeyed, _thread.key_parts = None, []
    if folder := sys.modules["jax"].config.jax_compilation_cache_dir:
        report_cache_entries(folder, glob.escape(key) + "*", ".lockfile", "xla_gpu_*")


def _compute_key() -> None:
    """JAX computes no key without a cache folder, but the user wants to know if one would hit."""
    if (given := _thread.unkeyed) is not None:
        devices = given.get("devices", given.get("executable_devices"))
        sys.modules[_KEYS].get(
            given["computation"], devices, given["compile_options"], given["backend"]
        )


def _with_dump(compile_module: Function) -> Function:
    signature = inspect.signature(compile_module)

    def compile_and_read_dump(*arguments: Any, **keywords: Any) -> Any:
        dump = None
        with observing("compute the cache key"):
            _compute_key()
        with observing("ask XLA for its dumps", essential=True):
            bound = signature.bind(*arguments, **keywords)
            dump = Dump(bound.arguments["options"])
            bound.arguments["options"] = dump.options
        if dump is None:
            return compile_module(*arguments, **keywords)
        try:
            executable = compile_module(*bound.args, **bound.kwargs)
            with observing("read XLA's dumps", essential=True):
                dump.report(_name_of(bound.arguments["module"]))
            return executable
        finally:
            with observing("remove XLA's dumps"):
                dump.remove()

    return compile_and_read_dump


def _hook_backend(compiler: Any) -> None:
    name = "backend_compile_and_load"
    hook(
        _COMPILER,
        name if hasattr(compiler, name) else "backend_compile",
        _with_dump,
        essential=True,
    )


# Otherwise the first of several parallel runs takes three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# With no card, the CUDA plugin loads only if it is not asked for one.
if gpu_target() and not os.path.exists("/dev/nvidiactl") and not os.path.exists("/dev/kfd"):
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
report_version("jax")
report_version("jaxlib")
lowering = as_stage(_describe_lowering, essential=True)
hook(
    "jax._src.interpreters.mlir",
    "lower_jaxpr_to_module",
    lambda real: _also_for_target(lowering(real)),
    essential=True,
)
traced = as_stage(_describe_compile, essential=True)
hook(
    _COMPILER, "compile_or_get_cached", lambda real: traced(_noting_arguments(real)), essential=True
)
hook(_COMPILER, "_cache_read", cold_cache((None, None)))
after_import(_COMPILER, _hook_backend, essential=True)
hook(_KEYS, "_log_cache_key_hash", afterwards(_note_key_part))
hook(_KEYS, "get", afterwards(_record_key))
