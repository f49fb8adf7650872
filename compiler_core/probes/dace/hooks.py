"""DaCe: the front end, every pass and transformation, and code generation."""

import inspect
import os
import sys
import threading
from types import ModuleType
from typing import Any

import lockstep_probe as probe

from . import caches, stages, units, validation
from .hooks import Function, Wrap, add_key, as_stage, hook, hook_essential, replace, report_version
from .imports import after_import
from .ir_text import is_a
from .stages import Kind, Stage, observing

# Functions that change an SDFG in place, though they are no passes.
_FUNCTIONS = {
    "dace.sdfg.sdfg": ["SDFG.expand_library_nodes"],
    "dace.sdfg.propagation": ["propagate_memlets_sdfg"],
    "dace.sdfg.infer_types": ["infer_connector_types", "set_default_schedule_and_storage_types"],
    "dace.transformation.auto.auto_optimize": ["auto_optimize", "greedy_fuse"],
    "dace.codegen.targets.cuda": ["CUDACodeGen.preprocess"],
}
# Parts of transformations, which scripts also call by themselves.
_HELPERS = [
    "nest_sdfg_subgraph",
    "nest_state_subgraph",
    "replicate_scope",
    "make_map_internal_write_external",
]
_DEEPEST_NESTING = 1000


class _Compile(threading.local):
    """The call of `SDFG.compile` that this thread is in."""

    cold = False
    key: str | None = None


_thread = _Compile()


def _root_among(values: tuple[Any, ...]) -> Any:
    """The outermost SDFG around the first SDFG in `values`."""
    sdfg = next((value for value in values if is_a(value, "SDFG")), None)
    for _ in range(_DEEPEST_NESTING):
        parent = getattr(sdfg, "_parent_sdfg", None)
        if parent is None:
            break
        sdfg = parent
    return sdfg


def sdfg_function(name: str, kind: Kind = Kind.GROUP, *, outermost_only: bool = False) -> Wrap:
    def describe(*arguments: Any, **keywords: Any) -> Stage | None:
        if outermost_only and stages.innermost() is not None:
            return None
        sdfg = _root_among((*arguments, *keywords.values()))
        # Some call themselves for each nested SDFG.
        return None if sdfg is None else Stage(name, kind, sdfg, owner=describe)

    return as_stage(describe)


def _describe_pass(self: Any, *arguments: Any, **keywords: Any) -> Stage | None:
    sdfg = _root_among((*arguments, *keywords.values(), getattr(self, "_sdfg", None)))
    if sdfg is None:
        return None
    name, kind = type(self).__name__, Kind.PASS
    if is_a(self, "Pipeline"):
        kind = Kind.GROUP
    elif is_a(self, "PatternMatchAndApply"):
        kind = Kind.GROUP
        if len(self.transformations) == 1:
            name = type(self.transformations[0]).__name__
    return Stage(name, kind, sdfg, owner=self)


def _watch_pass(kind: type) -> None:
    for name in ("apply_pass", "apply_pattern", "apply"):
        if inspect.isfunction(vars(kind).get(name)):
            replace(kind, name, as_stage(_describe_pass))


def _watch_passes(module: ModuleType) -> None:
    base: Any = module.Pass

    def on_subclass(kind: Any, /, **keywords: Any) -> None:
        super(base, kind).__init_subclass__(**keywords)
        with observing(f"watch {kind.__name__}"):
            _watch_pass(kind)

    base.__init_subclass__ = classmethod(on_subclass)
    known = [base]
    for kind in known:
        _watch_pass(kind)
        known += [child for child in kind.__subclasses__() if child not in known]


def _describe_parse(
    name: str, source: Any, argtypes: Any, constants: Any, closure: Any, *_: Any, **options: Any
) -> Stage:
    def program() -> units.Identity:
        scalars = {
            item
            for item in closure.closure_constants.items()
            if isinstance(item[1], int | float | str)
        }
        words = [f"{key}={value!r}" for key, value in sorted(scalars)]
        words += [units.describe_data(*argument) for argument in argtypes.items()]
        return units.identity(name, (source.src, sorted(argtypes.items()), scalars, options), words)

    # A program that another calls, or that a library node expands to, is part of that one.
    nested = stages.innermost() is not None
    return Stage(
        "parse_dace_program", Kind.OPAQUE, returns_ir=True, program=None if nested else program
    )


def _describe_load(*_: Any, **__: Any) -> Stage | None:
    # Loading is not compiling, unless it is a step of a compile that is under way.
    outer = stages.innermost()
    if outer is None or outer.unit is None or not outer.unit.begun:
        return None
    return Stage("from_json", Kind.OPAQUE, returns_ir=True)


def _describe_code_generation(sdfg: Any, *_: Any, **__: Any) -> Stage:
    def sources(objects: Any) -> list[tuple[str, str]]:
        if _thread.key is not None:
            add_key("cache key", _thread.key)
        return [(f"{code.name}.{code.language}", code.clean_code) for code in objects]

    return Stage("generate_code", Kind.GROUP, sdfg, sources=sources)


def _copy_unobserved(deepcopy: Function) -> Function:
    """Copying runs a pass on the half-made copy."""

    def copy(sdfg: Any, memo: Any) -> Any:
        with stages.unobserved():
            result = deepcopy(sdfg, memo)
        units.adopt_copy(sdfg, result)
        return result

    return copy


def _save_unless_validating(save: Function) -> Function:
    """DaCe saves an SDFG that fails validation, which changes it and writes into the tree."""
    return lambda *arguments, **keywords: (
        None if validation.in_progress() else save(*arguments, **keywords)
    )


def _compile_cold(compile_sdfg: Function) -> Function:
    def compile_cold(sdfg: Any, *arguments: Any, **keywords: Any) -> Any:
        config = sys.modules["dace.config"].Config
        folder = None
        with observing("make DaCe's cache cold"):
            if config.get_bool("compiler", "use_cache") or config.get("cache") == "hash":
                folder = str(sdfg.build_folder)
                _thread.cold = not caches.is_from_this_run(folder)
                _thread.key = os.path.basename(folder) if config.get("cache") == "hash" else None
        try:
            result = compile_sdfg(sdfg, *arguments, **keywords)
        finally:
            _thread.cold, _thread.key = False, None
        if folder is not None:
            with observing("make DaCe's cache cold"):
                caches.mark(folder)
        return result

    return compile_cold


def _deny_use_cache(get_bool: Function) -> Function:
    """Setting the option would reach other threads, and lose to an environment variable."""
    return lambda *key: (
        False if _thread.cold and key == ("compiler", "use_cache") else get_bool(*key)
    )


def _set_target(module: ModuleType) -> None:
    """Only defaults change, so the command's own settings win."""
    for target in probe.instruction("target"):
        if target.startswith("gfx"):
            settings = {"backend": "hip", "hip_arch": target}
        elif target.startswith("sm_"):
            settings = {"backend": "cuda", "cuda_arch": target.removeprefix("sm_")}
        else:
            return
        for name, value in settings.items():
            key = ("compiler", "cuda", name)
            if module.Config.get(*key) == module.Config.get_default(*key):
                module.Config.set(*key, value=value)


def install() -> None:
    report_version("dace")
    after_import("dace.config", _set_target)
    after_import("dace.transformation.pass_pipeline", _watch_passes)
    for module, paths in _FUNCTIONS.items():
        for path in paths:
            hook(module, path, sdfg_function(path.removeprefix("SDFG.")))
    for name in _HELPERS:
        # A pass answers for the helpers that it calls.
        wrap = sdfg_function(name, Kind.PASS, outermost_only=True)
        hook("dace.transformation.helpers", name, wrap, optional=True)
    hook("dace.frontend.python.newast", "parse_dace_program", as_stage(_describe_parse))
    hook_essential("dace.codegen.codegen", "generate_code", _describe_code_generation)
    hook("dace.sdfg.sdfg", "SDFG.from_json", as_stage(_describe_load))
    hook("dace.sdfg.sdfg", "SDFG.__deepcopy__", _copy_unobserved)
    hook("dace.sdfg.sdfg", "SDFG.compile", _compile_cold, essential=True)
    hook("dace.config", "Config.get_bool", _deny_use_cache, essential=True)
    if units.VALIDATE:
        hook("dace.sdfg.sdfg", "SDFG.save", _save_unless_validating)
