"""Finds the site that a frame is at, knows whether it is flipped, and reports having seen it."""

import contextlib
import enum
import hashlib
import opcode
import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import Any

import lockstep_probe as probe
from lockstep_probe import orders

HASH_SEED = "hash-seed"
HEAP = "heap"
RANDOM = "random"
DIRECTORY_ORDER = "directory-order"

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_GUEST_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_STANDARD_LIBRARY = os.path.dirname(contextlib.__file__) + os.sep
_HELPERS = ("networkx", "ordered_set", "orderedset", "sortedcontainers", "toolz", "attr", "boltons")
_BYSTANDERS = ("_pytest", "pluggy", "xdist", "execnet", "coverage")
_GET_ITER = opcode.opmap["GET_ITER"]


class Role(enum.Enum):
    """What becomes of a site in a file."""

    PROGRAM = enum.auto()  # It is reported where it is.
    HELPER = enum.auto()  # It is the caller's.
    BYSTANDER = enum.auto()  # It stays pinned and is not reported.


def digest(*parts: object) -> int:
    """Gives 128 bits that depend on the reprs of the parts alone."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=16).digest(), "big")


class Site:
    """One line of source."""

    def __init__(self, name: str) -> None:
        self.name = name
        # Seeds numbers, which are not to depend on where the tree lies.
        self.short_name = os.path.basename(name)
        self._flipped = _flipped.get(name, [])
        self.reported: set[str] = set()

    def is_flipped(self, dimensions: Iterable[str]) -> bool:
        if forced:
            return self is not NOWHERE and any(map(forced.get, dimensions))
        return any(dimension in self._flipped for dimension in dimensions)

    def shuffle(self, dimensions: Iterable[str]) -> str | None:
        """The seed of the order that stands in for the reverse, if one does."""
        return _shuffle if self.is_flipped(dimensions) else None

    def report(self, dimensions: Iterable[str]) -> None:
        for dimension in dimensions:
            if dimension not in self.reported and self is not NOWHERE:
                self.reported.add(dimension)
                if _seen_folder and orders.order_of(dimension) != "fixed":
                    remark = "\timporting" if _is_importing() else ""
                    _append(f"{self.name}\t{dimension}{remark}\n")

    def arrange(self, pinned: list[Any], dimensions: Iterable[str]) -> list[Any]:
        """Turns the pinned order into this site's."""
        if not self.is_flipped(dimensions):
            return pinned
        if _shuffle is None:
            return pinned[::-1]
        places = sorted(range(len(pinned)), key=lambda i: digest(_shuffle, self.short_name, i))
        return [pinned[place] for place in places]


# If not empty, only sets that depend on these dimensions are pinned. True: they are all flipped.
forced: dict[str, bool] = {}
_seen_folder = ""
_flipped: dict[str, list[str]] = {}
_shuffle: str | None = None
_roles: dict[str, Role] = {}
_by_name: dict[str, Site] = {}
_by_instruction: dict[tuple[str, int, str, int], Site] = {}

NOWHERE = Site("")


def start_pinning() -> None:
    global _seen_folder, _shuffle
    lines = probe.instruction("sites")
    if lines and lines[0].startswith("shuffle "):
        _shuffle = lines.pop(0).removeprefix("shuffle ")
    for line in lines:
        name, _, dimension = line.rpartition("\t")
        _flipped.setdefault(name, []).append(dimension)
    _seen_folder = os.path.join(probe.run_folder, "sites-seen")
    os.register_at_fork(after_in_child=_forget_reports)


def _forget_reports() -> None:
    for site in _by_name.values():
        site.reported.clear()


def _is_importing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _append(line: str) -> None:
    # Opened each time, since programs close descriptors that they do not know.
    with contextlib.suppress(OSError):
        path = os.path.join(_seen_folder, os.readlink("/proc/self"))
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
        try:
            os.write(descriptor, os.fsencode(line))
        finally:
            os.close(descriptor)


def _classify(path: str) -> Role:
    if path.startswith("<"):
        return Role.BYSTANDER if path.startswith("<frozen importlib") else Role.HELPER
    if path.startswith(_GUEST_FOLDER):
        is_hook = path.startswith(_OWN_FOLDER) and not path.endswith(("loading.py", "rewriting.py"))
        return Role.HELPER if is_hook else Role.BYSTANDER
    _, installed, inside = path.rpartition("-packages" + os.sep)
    if installed:
        package = inside.partition(os.sep)[0].removesuffix(".py")
        if package in _BYSTANDERS:
            return Role.BYSTANDER
        return Role.HELPER if package in _HELPERS else Role.PROGRAM
    # Flipping a deep copy would reverse the copies' ages, and so other sites' pinned order.
    if path == _STANDARD_LIBRARY + "copy.py":
        return Role.BYSTANDER
    return Role.HELPER if path.startswith(_STANDARD_LIBRARY) else Role.PROGRAM


def role_of(path: str) -> Role:
    role = _roles.get(path)
    if role is None:
        role = _roles[path] = _classify(path)
    return role


def _line_of(frame: FrameType) -> int:
    code, offset = frame.f_code, frame.f_lasti
    # GET_ITER may bear the first line of its loop. The instruction before it is the iterable's.
    if code.co_code[offset] == _GET_ITER:
        offset -= 2
    for first, end, line in code.co_lines():
        if first <= offset < end and line is not None:
            return line
    return code.co_firstlineno


def _site_in(frame: FrameType) -> Site:
    code = frame.f_code
    path = code.co_filename
    instruction = (path, code.co_firstlineno, code.co_name, frame.f_lasti)
    site = _by_instruction.get(instruction)
    if site is None:
        name = f"{path if path.startswith('<') else os.path.abspath(path)}:{_line_of(frame)}"
        site = _by_instruction[instruction] = _by_name.setdefault(name, Site(name))
    return site


def _is_command_line(frame: FrameType) -> bool:
    in_main = frame.f_globals.get("__name__") == "__main__"
    return in_main and frame.f_code.co_filename in ("<string>", "<stdin>")


def locate(frame: FrameType | None) -> Site:
    """Gives the site of the nearest frame that is not a helper's."""
    command_line = None
    while frame is not None:
        role = role_of(frame.f_code.co_filename)
        if role is Role.PROGRAM:
            return _site_in(frame)
        if role is Role.BYSTANDER:
            break
        if command_line is None and _is_command_line(frame):
            command_line = frame
        frame = frame.f_back
    return NOWHERE if command_line is None else _site_in(command_line)
