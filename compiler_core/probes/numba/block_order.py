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

from lockstep_probe import (
    Function,
    current_unit,
    directives,
    note,
    observing,
    report_reordering,
    scratch_path,
    unobserved,
)

from .answers import answer_text

VARIED = directives.order_of("block-order") == "shuffled"

_SHUFFLES = 2
# A try that takes this long, and this many times as long as usual, counts as endless.
_LEAST_PATIENCE, _PATIENCE = 30, 20

_numbers = itertools.count()
_is_copy = False


def _other_orders(labels: list[int]) -> list[list[int]]:
    """The entry stays first, as it does in all that Numba makes."""
    entry, *rest = labels
    generator = random.Random(directives.seed_of("block-order"))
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
    with open(scratch_path(f"answer.{next(_numbers)}"), "w+b") as file, warnings.catch_warnings():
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
                with observing("read the answer of a Numba pass"), unobserved():
                    answer = _answer_here(run_pass, state, order)
                    file.write(answer.encode(errors="backslashreplace"))
                    file.flush()
                    status = 0
            finally:
                os._exit(status)
        status = os.waitpid(child, 0)[1]
        if os.WIFSIGNALED(status):
            return f"the pass is ended by {signal.Signals(os.WTERMSIG(status)).name}\n"
        if status != 0:
            raise RuntimeError("a copy of the process gave no answer")
        file.seek(0)
        return file.read().decode()


def _site_of(step: Any) -> str:
    code = getattr(inspect.unwrap(step.run_pass), "__code__", None)
    return "" if code is None else f"{code.co_filename}:{code.co_firstlineno}"


def _try_orders(run_pass: Callable[[], Any], step: Any, state: Any) -> None:
    labels = list(getattr(state.get("func_ir"), "blocks", ()))
    # A function outside any unit is being compiled for the CPU.
    if current_unit() is None or not labels or not _other_orders(labels):
        return
    start = time.monotonic()
    usual = _answer(run_pass, state, labels)
    patience = max(_LEAST_PATIENCE, math.ceil(_PATIENCE * (time.monotonic() - start)))
    answers = (_answer(run_pass, state, order, patience) for order in _other_orders(labels))
    other = next((answer for answer in answers if answer != usual), None)
    if other is not None and _answer(run_pass, state, labels) != usual:
        note(f"{step.name()} varies in one order of blocks, so it was not tried in others.")
        return
    change = None if other is None else (answer_text(state), usual, other)
    report_reordering(step.name(), state.func_id.func_qualname, _site_of(step), change)


def trying_other_orders(run_pass: Function) -> Function:
    def try_and_run(manager: Any, index: int, step: Any, state: Any) -> Any:
        def run() -> Any:
            return run_pass(manager, index, step, state)

        if not _is_copy:
            with observing("hand a pass its blocks in another order"):
                _try_orders(run, step, state)
        return run()

    return try_and_run
