"""Triton: the front end, each stage of a back end, cache keys and the autotuner."""

import functools
import os
import sys
from types import ModuleType
from typing import Any

import lockstep_probe as probe

from . import stages, triton_llvm, triton_passes, units
from .hooks import Function, add_key, afterwards, as_stage, hook, report_version
from .imports import after_import
from .stages import Kind, Stage, observing
from .value_text import show

_COMPILER = "triton.compiler.compiler"
# The last stages of a back end give assembly and then the binary.
_CODE_STAGES = 2


def _describe_compile(
    src: Any, target: Any = None, options: Any = None, *_: Any, **__: Any
) -> Stage:
    def program() -> units.Identity:
        where = f"{target.backend} {target.arch}" if target is not None else ""
        settings = sorted((options or {}).items())
        if isinstance(src, str):
            with open(src, "rb") as file:
                variant = (os.path.basename(src), file.read(), where, settings)
            return units.identity(variant[0], variant, [where], "triton")
        names = getattr(src.fn, "arg_names", [])

        def name_of(key: Any) -> str:
            index = key[0] if isinstance(key, tuple) and len(key) == 1 else key
            return str(names[index] if isinstance(index, int) and index < len(names) else key)

        constants = sorted((name_of(key), show(value)) for key, value in src.constants.items())
        words = [f"{name}={value}" for name, value in constants]
        words += [f"{key}={value}" for key, value in settings if key.startswith("num_")]
        words += [where, *(str(kind) for kind in src.signature.values() if kind != "constexpr")]
        # Paths of libraries are among the options, and say nothing about the kernel.
        settings = [item for item in settings if item[0] != "extern_libs"]
        signature = sorted((name_of(key), show(kind)) for key, kind in src.signature.items())
        identity = (src.fn.src, signature, constants, src.attrs, where, settings)
        return units.identity(src.name, identity, words, "triton")

    return Stage("compile", Kind.DRIVER, program=program)


def _with_target(compile_kernel: Function) -> Function:
    """Gives the check's target to a call that names none and has no GPU to ask."""
    target = next(iter(probe.instruction("target")), "")
    if not target.startswith(("sm_", "gfx")):
        return compile_kernel

    def compile_for_target(src: Any, *arguments: Any, **keywords: Any) -> Any:
        if not arguments and keywords.get("target") is None:
            make = sys.modules[_COMPILER].GPUTarget
            if target.startswith("sm_"):
                keywords["target"] = make("cuda", int(target[3:].rstrip("af")), 32)
            else:
                keywords["target"] = make("hip", target, 64 if target.startswith("gfx9") else 32)
        return compile_kernel(src, *arguments, **keywords)

    return compile_for_target


def _describe_front_end(*_: Any, **__: Any) -> Stage:
    # Triton verifies the module itself before it returns it.
    return Stage("front end (make_ir)", Kind.OPAQUE, text=str, fault=lambda _failed: None)


def _describe_stage(name: str, is_code: bool, *_: Any, **__: Any) -> Stage:
    if is_code:
        return Stage(f"make_{name}", Kind.OPAQUE, sources=lambda code: [(name, code)])
    return Stage(f"make_{name}", Kind.DRIVER, text=str)


def _watch_backend(backend: Any, *_: Any) -> None:
    add_stages = backend.add_stages

    def add_traced_stages(table: dict[str, Function], *arguments: Any, **keywords: Any) -> Any:
        result = add_stages(table, *arguments, **keywords)
        with observing("trace Triton's stages", essential=True):
            for index, (name, function) in enumerate(table.items()):
                is_code = index >= len(table) - _CODE_STAGES
                table[name] = as_stage(functools.partial(_describe_stage, name, is_code))(function)
        return result

    # A back end is made for one compile. The class stays as it is.
    if stages.innermost() is not None:
        backend.add_stages = add_traced_stages


def _record_winner(_: Any, tuner: Any, *__: Any, **___: Any) -> None:
    recorded = vars(tuner).setdefault("_lockstep_keys", set())
    for key in [key for key in tuner.cache if key not in recorded]:
        recorded.add(key)
        kernel = tuner.base_fn.__name__
        configurations = [str(each) for each in tuner.configs]
        unit = units.Unit(
            units.identity(kernel, (key, configurations), [f"tuned for {key}"], "triton")
        )
        unit.record_code("autotune", 0, [("autotune winner", f"{tuner.cache[key]}\n")])
        unit.file.rest()


def _tune_afresh(_: Function) -> Function:
    def tune(_tuner: Any, _key: Any, _configurations: Any, benchmark: Function) -> bool:
        benchmark()
        return False

    return tune


def _make_cache_cold(_: ModuleType) -> None:
    # Set here and not for the run, since a command may clear its environment.
    os.environ["TRITON_ALWAYS_COMPILE"] = "1"


def install() -> None:
    report_version("triton")
    after_import(_COMPILER, _make_cache_cold)
    after_import("triton._C.libtriton", triton_llvm.install)
    after_import(_COMPILER, triton_passes.install)
    traced = as_stage(_describe_compile, essential=True)
    hook(_COMPILER, "compile", lambda real: _with_target(traced(real)), essential=True)
    hook(_COMPILER, "make_backend", afterwards(_watch_backend), essential=True)
    hook(_COMPILER, "get_cache_manager", afterwards(lambda _, key: add_key("cache key", key)))
    for source in ("ASTSource", "IRSource"):
        hook(_COMPILER, f"{source}.make_ir", as_stage(_describe_front_end))
    gluon = "triton.experimental.gluon._runtime"
    hook(gluon, "GluonASTSource.make_ir", as_stage(_describe_front_end), optional=True)
    hook("triton.runtime.autotuner", "Autotuner.run", afterwards(_record_winner))
    hook("triton.runtime.autotuner", "Autotuner.check_disk_cache", _tune_afresh, optional=True)
