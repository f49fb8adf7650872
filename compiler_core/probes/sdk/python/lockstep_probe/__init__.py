"""The SDK for probes of Python compilers. docs/adding-a-compiler.md is its tutorial and reference.

A probe's hook module runs once, just before its compiler is imported, and says what to wrap:

    from lockstep_probe import hook, output, stage, unit

    hook("mycc", "compile_kernel", unit())
    hook("mycc.passes", "fuse_loops", stage())
    hook("mycc.backend", "emit", output("assembly"))

The names below and those of `lockstep_probe.runner` are the whole public interface. A change that
could break a probe raises API_VERSION, which is the `api` of a probe.toml.
"""

from _lockstep import gap, note
from _lockstep.adapters import Call, IrAdapter, is_a, register_adapter
from _lockstep.caches import (
    cache_key,
    callers_name,
    cold_cache,
    is_from_this_run,
    mark_as_from_this_run,
    report_cache_entries,
    report_cold_folders,
)
from _lockstep.directives import directives
from _lockstep.guard import observing
from _lockstep.hooks import (
    Function,
    Wrap,
    afterwards,
    as_stage,
    hook,
    replace,
    report_code,
    report_missing,
    report_stage,
    running,
)
from _lockstep.identity import Identity, identity
from _lockstep.imports import after_import
from _lockstep.plain_text import plain_text
from _lockstep.reports import (
    add_native_stages,
    library_path,
    report_reordering,
    report_unit,
    report_version,
    scratch_path,
)
from _lockstep.simple_hooks import output, stage, unit
from _lockstep.stages import (
    Kind,
    Stage,
    UnitInfo,
    current_unit,
    in_stage,
    unobserved,
    wants_inner_stages,
)
from _lockstep.targets import GpuTarget, gpu_target
from _lockstep.units import Sources, adopt_copy
from _lockstep.validation import is_validating
from _lockstep.value_text import Printer, field_printer, register_printers, show

API_VERSION = 1

__all__ = [
    "API_VERSION",
    "Call",
    "Function",
    "GpuTarget",
    "Identity",
    "IrAdapter",
    "Kind",
    "Printer",
    "Sources",
    "Stage",
    "UnitInfo",
    "Wrap",
    "add_native_stages",
    "adopt_copy",
    "after_import",
    "afterwards",
    "as_stage",
    "cache_key",
    "callers_name",
    "cold_cache",
    "current_unit",
    "directives",
    "field_printer",
    "gap",
    "gpu_target",
    "hook",
    "identity",
    "in_stage",
    "is_a",
    "is_from_this_run",
    "is_validating",
    "library_path",
    "mark_as_from_this_run",
    "note",
    "observing",
    "output",
    "plain_text",
    "register_adapter",
    "register_printers",
    "replace",
    "report_cache_entries",
    "report_code",
    "report_cold_folders",
    "report_missing",
    "report_reordering",
    "report_stage",
    "report_unit",
    "report_version",
    "running",
    "scratch_path",
    "show",
    "stage",
    "unit",
    "unobserved",
    "wants_inner_stages",
]
