"""What a probe can tell the engine apart from the stages that it wraps."""

import os
import sys
from types import ModuleType

import _lockstep

from . import stages
from .identity import Identity
from .imports import after_import
from .stage_file import encode
from .units import Sources, Unit

_reorderings = 0


def report_version(package: str, module_name: str = "") -> None:
    """Adds a package's `__version__` to the toolchain, once it or that module of it is imported."""

    def report(_: ModuleType) -> None:
        if version := getattr(sys.modules.get(package), "__version__", None):
            _lockstep.send("tool", name=package, about=str(version))

    after_import(module_name or package, report)


def report_unit(identity: Identity, stage: str, sources: Sources) -> None:
    """Records a whole unit of one stage, for a result that no function returns."""
    unit = Unit(identity)
    unit.record_code(stage, 0, sources)
    unit.file.close()


def scratch_path(name: str) -> str:
    """A path for a file of this process. It is no output, and is deleted with the run."""
    return os.path.join(_lockstep.run_folder, f"{name}.{_lockstep.real_process()}")


def library_path(name: str) -> str:
    """The path of one of Lockstep's native libraries."""
    return os.path.join(os.path.dirname(_lockstep.SDK_FOLDER), name)


def add_native_stages(path: str) -> None:
    """Nests the stages in a file that such a library wrote inside the stage in progress."""
    frame = stages.innermost()
    if frame is not None and frame.unit is not None and frame.recorded:
        with open(path, "rb") as file:
            frame.unit.record_inner_stages(file.read(), frame.depth + 1)


def report_reordering(
    name: str, function: str, site: str, change: tuple[str, str, str] | None
) -> None:
    """For `--vary block-order`: a pass of the current unit was tried on reordered basic blocks.

    `site` is the pass's "FILE:LINE". If its result changed, `change` has the texts of its input,
    its usual result and the other result.
    """
    global _reorderings
    if (unit := stages.current_unit()) is None:
        return
    fields = {"pass": name, "function": function, "site": site, "test": unit.test}
    for field, text in zip(("input", "usual_answer", "other_answer"), change or (), strict=False):
        _reorderings += 1
        with open(scratch_path(f"reordered.{_reorderings}"), "wb") as file:
            file.write(encode(text))
        fields[field] = os.path.basename(file.name)
    known = unit.identity
    variant = f"{known.words} @{known.variant >> 32:08x}".lstrip()
    _lockstep.send("reordering", unit=known.name, variant=variant, tool=known.tool, **fields)
