"""Keeps sleeping copies of this process, from which trials go on as the process itself did.

`take` forks. The copy waits for a batch of orders, forks a trial for each, and replies with the
trials' exit statuses. In a trial, `take` returns the order, and the program goes on from there.
"""

import marshal
import os
import select
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO

from . import guard

_all: list["Snapshot"] = []


class Snapshot:
    def __init__(self, process: int, orders: BinaryIO, replies: BinaryIO) -> None:
        self._process, self._orders, self._replies = process, orders, replies

    def start(self, orders: Sequence[tuple[Any, ...]]) -> None:
        """Starts a trial for each order. Raises OSError if the snapshot has ended."""
        marshal.dump(list(map(tuple, orders)), self._orders)

    def statuses(self) -> list[int]:
        """Waits for the trials that were started. Raises EOFError if the snapshot has ended."""
        return list(marshal.load(self._replies))

    def forget(self) -> None:
        """The snapshot ends once no process knows it."""
        _all.remove(self)
        self._orders.close()
        self._replies.close()

    def end(self) -> None:
        self.forget()
        os.kill(self._process, signal.SIGKILL)
        os.waitpid(self._process, 0)


def forget_all() -> None:
    while _all:
        _all[-1].forget()


def _copy_process() -> int:
    """Like `os.fork`, but the child draws the same random numbers and names as its parent."""
    random = sys.modules.get("random")
    state = random and random.getstate()
    guard.taking_snapshot = True
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            process = os.fork()
    finally:
        guard.taking_snapshot = False
    if random is not None:
        random.setstate(state)
    return process


def _pipe() -> tuple[BinaryIO, BinaryIO]:
    read, write = os.pipe()
    return open(read, "rb"), open(write, "wb", buffering=0)


def _serve(orders: BinaryIO, replies: BinaryIO, seconds: int) -> tuple[Any, ...]:
    # A snapshot holds the program's descriptors open, so the program may be waiting for its end.
    while select.select([orders], [], [], seconds)[0]:
        trials = []
        for order in marshal.load(orders):
            trials.append(_copy_process())
            if trials[-1] == 0:
                orders.close()
                replies.close()
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(seconds)
                return tuple(order)
        marshal.dump([os.waitstatus_to_exitcode(os.waitpid(t, 0)[1]) for t in trials], replies)
    raise TimeoutError


def take(seconds: int) -> Snapshot | tuple[Any, ...]:
    """`seconds` limits how long the snapshot waits for an order, and how long a trial runs."""
    (their_orders, orders), (replies, their_replies) = _pipe(), _pipe()
    process = _copy_process()
    _all.append(Snapshot(process, orders, replies))
    if process != 0:
        their_orders.close()
        their_replies.close()
        return _all[-1]
    try:
        forget_all()
        return _serve(their_orders, their_replies, seconds)
    except BaseException:
        os._exit(0)
