"""Keeps sleeping copies of this process, from which trials go on as the process itself did.

`take` forks. The copy waits for a batch of orders, forks a trial for each, and replies with the
trials' exit statuses. In a trial, `take` returns the order, and the program goes on from there.

A copy must not disturb the process. So it lets go of the program's pipes and sockets, and opens its
files anew, which leaves their locks and offsets alone. A trial that needs one of those, or a thread
that the fork left behind, fails or stands still. One that stands still is ended.
"""

import contextlib
import fcntl
import marshal
import os
import select
import signal
import stat
import sys
import warnings
from collections.abc import Sequence
from typing import Any, BinaryIO

from . import guard

_LONGEST_STANDSTILL = 0.5  # Seconds.

_all: list["Snapshot"] = []
_lifeline: BinaryIO | None = None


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


def has_gpu_context() -> bool:
    """Whether the process has mapped a device of NVIDIA's or AMD's compute driver."""
    with open("/proc/self/maps", "rb") as maps:
        return any(b" /dev/nvidia" in line or b" /dev/kfd" in line for line in maps)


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


def _stop_sharing(own: Sequence[BinaryIO]) -> None:
    for number in set(map(int, os.listdir("/proc/self/fd"))) - {file.fileno() for file in own}:
        with contextlib.suppress(OSError):
            mode = os.fstat(number).st_mode
            if stat.S_ISCHR(mode):
                continue
            if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                other = os.open(os.devnull, os.O_RDWR)
            else:
                flags = fcntl.fcntl(number, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
                other = os.open(f"/proc/self/fd/{number}", flags)
                os.lseek(other, os.lseek(number, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(other, number, os.get_inheritable(number))
            os.close(other)


def _cpu_ticks(process: int) -> int | None:
    """None while the process has a child, which may be doing its work."""
    for thread in os.listdir(f"/proc/{process}/task"):
        path = f"/proc/{process}/task/{thread}/children"
        with contextlib.suppress(OSError), open(path) as children:
            if children.read():
                return None
    with open(f"/proc/{process}/stat", "rb") as file:
        return sum(map(int, file.read().rpartition(b") ")[2].split()[11:15]))


def _await_trial(process: int, lifeline: BinaryIO) -> int:
    """The trial holds the other end of `lifeline` for as long as it lives."""
    before = None
    while not select.select([lifeline], [], [], _LONGEST_STANDSTILL)[0]:
        ticks = _cpu_ticks(process)
        if ticks is not None and ticks == before:
            os.kill(process, signal.SIGKILL)
            break
        before = ticks
    lifeline.close()
    return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])


def _serve(orders: BinaryIO, replies: BinaryIO, seconds: int) -> tuple[Any, ...]:
    global _lifeline
    # The program may be waiting for all its children, of which the snapshot is one.
    while select.select([orders], [], [], seconds)[0]:
        trials = []
        for order in marshal.load(orders):
            watched, _lifeline = _pipe()
            trials.append((_copy_process(), watched))
            if trials[-1][0] == 0:
                _stop_sharing([_lifeline])
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(seconds)
                return tuple(order)
            _lifeline.close()
        marshal.dump([_await_trial(*trial) for trial in trials], replies)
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
        _stop_sharing([their_orders, their_replies])
        return _serve(their_orders, their_replies, seconds)
    except BaseException:
        os._exit(0)
