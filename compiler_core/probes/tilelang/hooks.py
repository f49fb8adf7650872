"""TileLang: a unit is one function for one target, from its TVM passes to the kernel's source."""

import sys
from typing import Any

from lockstep_probe import (
    Function,
    Kind,
    Stage,
    afterwards,
    as_stage,
    cache_key,
    cold_cache,
    gpu_target,
    hook,
    identity,
    observing,
    report_cache_entries,
    report_version,
    wants_inner_stages,
)

_LOWER = "tilelang.engine.lower"
_CACHE = "tilelang.cache.kernel_cache"


def _script(ir: Any) -> str:
    return str(ir.script())


def _begin_unit(name: str, function: Any, target: Any, settings: Any = None) -> Stage:
    def program() -> Any:
        symbol = function.attrs.get("global_symbol", "module") if function.attrs else "module"
        return identity(symbol, (_script(function), str(target), settings), [kind], "tilelang")

    kind = str(getattr(getattr(target, "kind", None), "name", target))
    return Stage(name, Kind.DRIVER, identity=program)


def _describe_jit(_cache: Any, func: Any = None, *_: Any, **keywords: Any) -> Stage:
    settings = (keywords.get("pass_configs"), keywords.get("compile_flags"))
    return _begin_unit("compile", func, keywords.get("target"), settings)


def _describe_lower(func_or_mod: Any, target: Any = "auto", *_: Any, **__: Any) -> Stage:
    stage = _begin_unit("lower", func_or_mod, target)
    stage.sources = lambda artifact: [("kernel source", artifact.kernel_source)]
    return stage


def _describe_pipeline(func_or_mod: Any, *_: Any, **__: Any) -> Stage:
    def both(result: Any) -> str:
        return _script(result[0]) + _script(result[1])

    return Stage("TVM's passes", Kind.GROUP, func_or_mod, ir_text=_script, result_text=both)


def _describe_pass(each: Any, *_: Any, **__: Any) -> Stage | None:
    # Filter gives one half of the module. An equal half would look as if the runs agreed again.
    if not wants_inner_stages() or each.info.name.endswith(".Filter"):
        return None
    return Stage(str(each.info.name), Kind.OPAQUE, result_text=_script)


def _describe_codegen(*_: Any, **__: Any) -> Stage:
    return Stage("device codegen", Kind.GROUP, result_text=lambda built: built.inspect_source())


def _miss(look_up: Function) -> Function:
    missing = cold_cache()(look_up)

    def report_and_miss(*arguments: Any, **keywords: Any) -> Any:
        with observing("find TileLang's cache"):
            tilelang = sys.modules["tilelang"]
            version = tilelang.__version__.partition("+")[0]
            report_cache_entries(tilelang.env.TILELANG_CACHE_DIR, f"{version}*/*")
        return missing(*arguments, **keywords)

    return report_and_miss


def _with_target(detect: Function) -> Function:
    """The check's GPU takes the place of the card that the target "auto" asks for."""
    if (gpu := gpu_target()) is None:
        return detect
    return lambda: (
        {"kind": "hip", "mcpu": gpu.name} if gpu.is_amd else {"kind": "cuda", "arch": gpu.name}
    )


report_version("tilelang")
hook("tilelang.backend.target", "auto_detect_target", _with_target)
hook(_CACHE, "KernelCache.cached", as_stage(_describe_jit))
hook(_CACHE, "KernelCache._generate_key", afterwards(lambda key, *_, **__: cache_key(key)))
hook(_CACHE, "KernelCache._load_kernel_from_disk", _miss, essential=True)
hook("tilelang.cache.cuda_binary_cache", "CUDABinaryCache.load", _miss, essential=True)
hook("tilelang.autotuner.tuner", "AutoTuner._load_result_from_disk", _miss, essential=True)
hook(_LOWER, "lower", as_stage(_describe_lower, essential=True))
hook(_LOWER, "lower_to_host_device_ir", as_stage(_describe_pipeline))
for generator in ("device_codegen", "device_codegen_without_compile"):
    hook(_LOWER, generator, as_stage(_describe_codegen))
hook(_LOWER, "host_codegen", as_stage(lambda *_, **__: Stage("host codegen", Kind.OPAQUE)))
hook("tvm.ir.transform", "Pass.__call__", as_stage(_describe_pass))
