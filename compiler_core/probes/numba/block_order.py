"""Hands each Numba pass its basic blocks in other orders, and reports the answers that change.

Each try is made in a forked copy of the process, so the compile itself goes on untouched.
"""

import inspect
import itertools
import math
import os
import random
import signal
import time
import warnings
from collections.abc import Callable
from typing import Any

import lockstep_probe as probe

from . import orders, stages
from .hooks import Function
from .numba_answers import answer_text
from .stage_file import encode

VARIED = orders.order_of("block-order") == orders.SHUFFLED

_SHUFFLES = 2
# A try that takes this long, and this many times as long as usual, counts as endless.
_LEAST_PATIENCE, _PATIENCE = 30, 20

_numbers = itertools.count()
_is_copy = False


def _new_path() -> str:
    return os.path.join(probe.run_folder, f"reordered.{probe.real_process()}.{next(_numbers)}")


def _other_orders(labels: list[int]) -> list[list[int]]:
    """The entry stays first, as it does in all that Numba makes."""
    entry, *rest = labels
    generator = random.Random(orders.value_of("block-order"))
    tries = [rest[::-1], *(generator.sample(rest, len(rest)) for _ in range(_SHUFFLES))]
    return [[entry, *order] for order in dict.fromkeys(map(tuple, tries)) if list(order) != rest]


def _answer_here(run_pass: Callable[[], Any], state: Any, order: list[int]) -> str:
    blocks = state.func_ir.blocks
    for label in order:
        blocks[label] = blocks.pop(label)
    try:
        run_pass()
    except Exception as error:
        return f"the pass fails with {type(error).__name__}\n"
    return answer_text(state)


def _answer(run_pass: Callable[[], Any], state: Any, order: list[int], seconds: int = 0) -> str:
    global _is_copy
    with open(_new_path(), "w+b") as file, warnings.catch_warnings():
        os.unlink(file.name)
        warnings.simplefilter("ignore")
        if (child := os.fork()) == 0:
            status = 1
            try:
                _is_copy = True
                nowhere = os.open(os.devnull, os.O_WRONLY)
                os.dup2(nowhere, 1)
                os.dup2(nowhere, 2)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(seconds)
                with stages.unobserved():
                    file.write(encode(_answer_here(run_pass, state, order)))
                file.flush()
                status = 0
            except Exception as error:
                probe.note_failure("read the answer of a Numba pass", error)
            finally:
                os._exit(status)
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            return f"the pass is ended by {signal.Signals(os.WTERMSIG(status)).name}\n"
        if status != 0:
            raise RuntimeError("a copy of the process gave no answer")
        file.seek(0)
        return file.read().decode()


def _keep(text: str) -> str:
    with open(_new_path(), "wb") as file:
        file.write(encode(text))
    return os.path.basename(file.name)


def _site_of(step: Any) -> str:
    code = getattr(inspect.unwrap(step.run_pass), "__code__", None)
    return "" if code is None else f"{code.co_filename}:{code.co_firstlineno}"


def _try_orders(run_pass: Callable[[], Any], step: Any, state: Any) -> None:
    frame = stages.innermost()
    labels = list(getattr(state.get("func_ir"), "blocks", ()))
    # Other functions are compiled for the CPU.
    if frame is None or frame.unit is None or not labels or not _other_orders(labels):
        return
    start = time.monotonic()
    usual = _answer(run_pass, state, labels)
    patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE * (time.monotonic() - start)))
    answers = (_answer(run_pass, state, order, patience) for order in _other_orders(labels))
    other = next((answer for answer in answers if answer != usual), None)
    if other is not None and _answer(run_pass, state, labels) != usual:
        probe.note(f"{step.name()} varies in one order of blocks, so it was not tried in others.")
        return
    unit = frame.unit.program
    variant = f"{unit.words} @{unit.variant >> 32:08x}".lstrip()
    row = [unit.name, variant, frame.unit.test, unit.tool, step.name()]
    row += [state.func_id.func_qualname, _site_of(step)]
    if other is not None:
        row += map(_keep, (answer_text(state), usual, other))
    probe.append_line("reordered", "\t".join(field.replace("\t", " ") for field in row))


def trying_other_orders(run_pass: Function) -> Function:
    def try_and_run(manager: Any, index: int, step: Any, state: Any) -> Any:
        def run() -> Any:
            return run_pass(manager, index, step, state)

        if not _is_copy:
            with stages.observing("hand a pass its blocks in another order"):
                _try_orders(run, step, state)
        return run()

    return try_and_run
