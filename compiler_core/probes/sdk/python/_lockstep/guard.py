"""Keeps the work of a probe from disturbing the compiler."""

import contextlib
import ctypes
from collections.abc import Iterator

from . import note_failure

_pause_heap = getattr(ctypes.PyDLL(None), "LockstepPauseHeap", lambda change: None)


@contextlib.contextmanager
def observing(what: str, *, essential: bool = False) -> Iterator[None]:
    """Encloses a probe's own work. `what` completes "the Python probe could not ...".

    An exception in the block becomes a gap and does not reach the compiler. The block allocates
    outside the seeded heap, so that tracing more does not move the compiler's objects.
    """
    _pause_heap(1)
    try:
        yield
    except Exception as error:
        note_failure(what, error, essential=essential)
    finally:
        _pause_heap(-1)
