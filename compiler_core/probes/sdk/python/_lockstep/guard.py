"""Keeps the work of a probe from disturbing the compiler."""

import contextlib
import ctypes
import os
from collections.abc import Callable, Iterator

from . import note_failure

_pause_heap = getattr(ctypes.PyDLL(None), "LockstepPauseHeap", lambda change: None)
# Takes the name of the stage that is running, and its length: see run/preload/access_log.h.
note_stage = getattr(ctypes.PyDLL(None), "LockstepNoteStage", lambda name, size: None)

taking_snapshot = False


def on_fork(**handlers: Callable[[], object]) -> None:
    """Like `os.register_at_fork`, but not for a snapshot, which stands for the same process."""
    for when, handler in handlers.items():
        os.register_at_fork(**{when: lambda call=handler: taking_snapshot or call()})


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
