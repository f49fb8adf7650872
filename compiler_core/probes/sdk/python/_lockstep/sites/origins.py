"""Knows the line at which each set was made. run/preload/set_origins.cc keeps the table."""

import ctypes
from types import CodeType

from .interpreter import real_id
from .registry import Role, place_name, role_of

# Words from the end of a type's object header to its tp_alloc.
_ALLOCATE_WORD = 36
_FUNCTIONS = (
    "PyType_GenericAlloc",
    "PyEval_GetFrame",
    "PyFrame_GetCode",
    "PyFrame_GetLineNumber",
    "PyFrame_GetBack",
    "Py_DecRef",
)

_process = ctypes.PyDLL(None)
_is_installed = False


def _address_of(name: str) -> int | None:
    return ctypes.cast(getattr(_process, name), ctypes.c_void_p).value


def install() -> None:
    """Does nothing outside a run, or in an interpreter whose types have another layout."""
    global _is_installed
    offset = object.__basicsize__ + _ALLOCATE_WORD * ctypes.sizeof(ctypes.c_void_p)
    slots = [ctypes.c_void_p.from_address(real_id(kind) + offset) for kind in (set, frozenset)]
    functions = (ctypes.c_void_p * len(_FUNCTIONS))(*map(_address_of, _FUNCTIONS))
    if not hasattr(_process, "LockstepWatchSets") or any(s.value != functions[0] for s in slots):
        return
    _process.LockstepWatchSets.restype = ctypes.c_bool
    _process.LockstepSetOrigin.restype = ctypes.c_void_p
    _is_installed = _process.LockstepWatchSets(functions)
    for slot in slots if _is_installed else ():
        slot.value = _address_of("LockstepAllocateSet")


def made_at(elements: object) -> str:
    """The nearest line of the program, as "FILE:LINE", or "" if that is not known."""
    line, depth = ctypes.c_int(), 0
    while _is_installed and (
        address := _process.LockstepSetOrigin(
            ctypes.c_void_p(real_id(elements)), depth, ctypes.byref(line)
        )
    ):
        code: CodeType = ctypes.cast(address, ctypes.py_object).value
        role = role_of(code.co_filename)
        if role is not Role.HELPER:
            return place_name(code.co_filename, line.value) if role is Role.PROGRAM else ""
        depth += 1
    return ""
