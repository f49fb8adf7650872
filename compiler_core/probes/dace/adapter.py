"""The adapter for SDFGs. The probe of a compiler that builds on DaCe may import this module."""

from itertools import starmap
from typing import Any

from lockstep_probe import (
    Call,
    Identity,
    IrAdapter,
    Kind,
    Stage,
    Wrap,
    as_stage,
    identity,
    in_stage,
    is_a,
    register_adapter,
    show,
)

from .printing import sdfg_text

_DEEPEST_NESTING = 1000


def describe_data(name: str, data: Any) -> str:
    """Such as "a: float64[N, 3]"."""
    if not is_a(data, "Data"):
        return name
    shape = "" if is_a(data, "Scalar") else f"[{', '.join(map(str, data.shape))}]"
    try:
        element = data.dtype.to_string()
    except AttributeError:
        # DaCe has no NumPy name for a pointer, a structure or a callback.
        element = data.dtype.ctype
    return f"{name}: {element}{shape}"


class _SdfgAdapter(IrAdapter):
    class_name = "SDFG"
    outlives_calls = True

    def text(self, ir: Any) -> str:
        return sdfg_text(ir)

    def fault(self, ir: Any) -> str | None:
        try:
            ir.validate()
        except Exception as error:
            # Printing one of DaCe's errors looks things up in the broken graph.
            message = getattr(error, "message", None) or f"{type(error).__name__}: {error}"
            return " ".join(str(message).split())
        return None

    def is_validation_error(self, error: BaseException) -> bool:
        return is_a(error, "InvalidSDFGError")

    def identity(self, ir: Any) -> Identity:
        # Only the signature counts, since the rest may already differ from run to run.
        arguments = sorted(item for item in ir.arrays.items() if not item[1].transient)
        signature = [(name, show(data.dtype), show(data.shape)) for name, data in arguments]
        return identity(ir.name, signature, starmap(describe_data, arguments))

    def save(self, ir: Any, call: Call) -> dict[str, str]:
        from .saving import files_for

        return files_for(ir, call)


register_adapter(_SdfgAdapter())


def root_among(values: tuple[Any, ...]) -> Any:
    """The outermost SDFG around the first SDFG in `values`."""
    sdfg = next((value for value in values if is_a(value, "SDFG")), None)
    for _ in range(_DEEPEST_NESTING):
        parent = getattr(sdfg, "_parent_sdfg", None)
        if parent is None:
            break
        sdfg = parent
    return sdfg


def sdfg_function(name: str, kind: Kind = Kind.GROUP, *, outermost_only: bool = False) -> Wrap:
    """A wrapper for a function that changes an SDFG in place."""

    def describe(*arguments: Any, **keywords: Any) -> Stage | None:
        if outermost_only and in_stage():
            return None
        sdfg = root_among((*arguments, *keywords.values()))
        # Some of these functions call themselves for each nested SDFG.
        return None if sdfg is None else Stage(name, kind, sdfg, owner=describe)

    return as_stage(describe)
