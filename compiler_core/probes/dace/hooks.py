"""DaCe: the front end, every pass and transformation, and code generation."""

import inspect
import os
import sys
import threading
from types import ModuleType
from typing import Any

from lockstep_probe import (
    Function,
    Identity,
    Kind,
    Stage,
    adopt_copy,
    after_import,
    as_stage,
    cache_key,
    current_unit,
    directives,
    hook,
    identity,
    in_stage,
    is_a,
    is_from_this_run,
    is_validating,
    mark_as_from_this_run,
    observing,
    replace,
    report_cold_folders,
    report_version,
    unobserved,
)

from .adapter import describe_data, root_among, sdfg_function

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


class _Compile(threading.local):
    """The call of `SDFG.compile` that this thread is in."""

    cold = False
    key: str | None = None


_thread = _Compile()


def _describe_pass(self: Any, *arguments: Any, **keywords: Any) -> Stage | None:
    sdfg = root_among((*arguments, *keywords.values(), getattr(self, "_sdfg", None)))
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
    def program() -> Identity:
        scalars = {
            item
            for item in closure.closure_constants.items()
            if isinstance(item[1], int | float | str)
        }
        words = [f"{key}={value!r}" for key, value in sorted(scalars)]
        words += [describe_data(*argument) for argument in argtypes.items()]
        return identity(name, (source.src, sorted(argtypes.items()), scalars, options), words)

    # A program that another calls, or that a library node expands to, is part of that one.
    nested = in_stage()
    return Stage(
        "parse_dace_program", Kind.OPAQUE, returns_ir=True, identity=None if nested else program
    )


def _describe_load(*_: Any, **__: Any) -> Stage | None:
    # Loading is not compiling, unless it is a step of a compile that is under way.
    unit = current_unit()
    if unit is None or not unit.begun:
        return None
    return Stage("from_json", Kind.OPAQUE, returns_ir=True)


def _describe_code_generation(sdfg: Any, *_: Any, **__: Any) -> Stage:
    def sources(objects: Any) -> list[tuple[str, str]]:
        if _thread.key is not None:
            cache_key(_thread.key)
        return [(f"{code.name}.{code.language}", code.clean_code) for code in objects]

    return Stage("generate_code", Kind.GROUP, sdfg, sources=sources)


def _copy_unobserved(deepcopy: Function) -> Function:
    """Copying an SDFG runs a pass on the half-made copy, and that pass must not be traced."""

    def copy(sdfg: Any, memo: Any) -> Any:
        with unobserved():
            result = deepcopy(sdfg, memo)
        adopt_copy(sdfg, result)
        return result

    return copy


def _save_unless_validating(save: Function) -> Function:
    """DaCe saves an SDFG that fails validation, which changes it and writes into the tree."""
    return lambda *arguments, **keywords: None if is_validating() else save(*arguments, **keywords)


def _compile_cold(compile_sdfg: Function) -> Function:
    def compile_cold(sdfg: Any, *arguments: Any, **keywords: Any) -> Any:
        config = sys.modules["dace.config"].Config
        folder = None
        with observing("make DaCe's cache cold"):
            if config.get_bool("compiler", "use_cache") or config.get("cache") == "hash":
                folder = str(sdfg.build_folder)
                _thread.cold = not is_from_this_run(folder)
                _thread.key = os.path.basename(folder) if config.get("cache") == "hash" else None
        try:
            result = compile_sdfg(sdfg, *arguments, **keywords)
        finally:
            _thread.cold, _thread.key = False, None
        if folder is not None:
            with observing("make DaCe's cache cold"):
                mark_as_from_this_run(folder)
        return result

    return compile_cold


def _deny_use_cache(get_bool: Function) -> Function:
    """Turns `use_cache` off for this thread alone, even if an environment variable turns it on."""
    return lambda *key: (
        False if _thread.cold and key == ("compiler", "use_cache") else get_bool(*key)
    )


def _set_target(module: ModuleType) -> None:
    """Only defaults change, so the command's own settings win."""
    if directives.target.startswith("gfx"):
        settings = {"backend": "hip", "hip_arch": directives.target}
    elif directives.target.startswith("sm_"):
        settings = {"backend": "cuda", "cuda_arch": directives.target.removeprefix("sm_")}
    else:
        return
    for name, value in settings.items():
        key = ("compiler", "cuda", name)
        if module.Config.get(*key) == module.Config.get_default(*key):
            module.Config.set(*key, value=value)


report_version("dace")
report_cold_folders(".dacecache", "_dacegraphs")
after_import("dace.config", _set_target)
after_import("dace.transformation.pass_pipeline", _watch_passes)
for module, paths in _FUNCTIONS.items():
    for path in paths:
        hook(module, path, sdfg_function(path.removeprefix("SDFG.")))
for name in _HELPERS:
    # Inside a pass a helper is no stage, so the pass gets the blame.
    wrap = sdfg_function(name, Kind.PASS, outermost_only=True)
    hook("dace.transformation.helpers", name, wrap, optional=True)
hook("dace.frontend.python.newast", "parse_dace_program", as_stage(_describe_parse))
hook("dace.codegen.codegen", "generate_code", as_stage(_describe_code_generation, essential=True))
hook("dace.sdfg.sdfg", "SDFG.from_json", as_stage(_describe_load))
hook("dace.sdfg.sdfg", "SDFG.__deepcopy__", _copy_unobserved)
hook("dace.sdfg.sdfg", "SDFG.compile", _compile_cold, essential=True)
hook("dace.config", "Config.get_bool", _deny_use_cache, essential=True)
if directives.validate:
    hook("dace.sdfg.sdfg", "SDFG.save", _save_unless_validating)
