"""Finds the site that a frame is at, knows whether it is flipped, and reports having seen it.

A site is the nearest line up the stack that belongs to the program. Lines of the standard library
and of the probes' `sites.helpers` are skipped. A line of a bystander ends the search with NOWHERE,
which is always pinned: the import system, the probes' `sites.bystanders`, the SDK, and hooks.
"""

import contextlib
import enum
import hashlib
import opcode
import os
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

import _lockstep

from ..directives import directives
from ..guard import on_fork

HASH_SEED = "hash-seed"
HEAP = "heap"
RANDOM = "random"
DIRECTORY_ORDER = "directory-order"

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_SDK_FOLDER = _lockstep.SDK_FOLDER + os.sep
_STANDARD_LIBRARY = os.path.dirname(contextlib.__file__) + os.sep
_HELPERS = [fields["package"] for kind, fields in _lockstep.setup if kind == "helper"]
_BYSTANDERS = [fields["package"] for kind, fields in _lockstep.setup if kind == "bystander"]
_GET_ITER = opcode.opmap["GET_ITER"]


class Role(enum.Enum):
    """What becomes of a site in a file."""

    PROGRAM = enum.auto()  # The site is reported at its own line.
    HELPER = enum.auto()  # The site is the caller's line.
    BYSTANDER = enum.auto()  # The site stays pinned and is not reported.


def digest(*parts: object) -> int:
    """Gives 128 bits that depend on the reprs of the parts alone."""
    return int.from_bytes(hashlib.blake2b(ascii(parts).encode(), digest_size=16).digest(), "big")


class Site:
    """One line of source."""

    def __init__(self, name: str, function: str = "") -> None:
        self.name, self.function = name, function
        # The seed of pinned numbers, which must not depend on where the tree lies.
        self.short_name = os.path.basename(name)
        self.reported: set[str] = set()
        # How often the line has read a value, and the reports that have been sent on those.
        self.visits = 0
        self.sent: dict[object, None] = {}
        self.follow_directives()

    def follow_directives(self) -> None:
        self._flipped = {
            dimension: f"{self.name}\t{dimension}" in directives.flipped
            for dimension in (HASH_SEED, HEAP, RANDOM, DIRECTORY_ORDER)
        }

    def is_flipped(self, dimensions: Iterable[str]) -> bool:
        if forced:
            return self is not NOWHERE and any(map(forced.get, dimensions))
        return any(map(self._flipped.get, dimensions))

    def shuffle(self, dimensions: Iterable[str]) -> str | None:
        """The seed, if this site is flipped by shuffling instead of by reversing."""
        return _shuffle if self.is_flipped(dimensions) else None

    def report(self, dimensions: Iterable[str], value: object = None) -> None:
        """`value` is the set that the line reads, or the number that it shows."""
        if self is NOWHERE:
            return
        self.visits += 1
        for dimension in dimensions:
            is_new = dimension not in self.reported
            if watcher is not None:
                watcher(self.name, dimension, is_new)
            self.reported.add(dimension)
            if _reporter is not None and directives.order_of(dimension) != "fixed":
                _reporter(self, dimension, value, is_new)

    def arrange(self, pinned: list[Any], dimensions: Iterable[str]) -> list[Any]:
        """Turns the pinned order into this site's."""
        if not self.is_flipped(dimensions):
            return pinned
        if _shuffle is None:
            return pinned[::-1]
        places = sorted(range(len(pinned)), key=lambda i: digest(_shuffle, self.short_name, i))
        return [pinned[place] for place in places]


# In a run that only forces the order of sets: for each forced dimension, whether to reverse them.
forced: dict[str, bool] = {}
# Called before each use of a site, with its name, the dimension and whether the use is the first.
watcher: Callable[[str, str, bool], None] | None = None
_reporter: Callable[[Site, str, object, bool], None] | None = None
_shuffle: str | None = None
_roles: dict[str, Role] = {}
_by_name: dict[str, Site] = {}
_by_instruction: dict[tuple[str, int, str, int], Site] = {}

NOWHERE = Site("")


def start_pinning(reporter: Callable[[Site, str, object, bool], None]) -> None:
    global _reporter, _shuffle
    _reporter = reporter
    _shuffle = None if directives.shuffle == "0" else directives.shuffle
    on_fork(after_in_child=_forget_reports)


def flip(sites: Iterable[str]) -> None:
    """From now on, flips just these sites, which are written as in `directives.flipped`."""
    directives.flipped = set(sites)
    for site in _by_name.values():
        site.follow_directives()


def _forget_reports() -> None:
    for site in _by_name.values():
        site.reported.clear()
        site.sent.clear()


def is_importing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


def _classify(path: str) -> Role:
    if path.startswith("<"):
        return Role.BYSTANDER if path.startswith("<frozen importlib") else Role.HELPER
    if path.startswith(_SDK_FOLDER):
        is_replacement = path.startswith(_OWN_FOLDER) and not path.endswith(
            ("loading.py", "rewriting.py")
        )
        return Role.HELPER if is_replacement else Role.BYSTANDER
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


def place_name(path: str, line: int) -> str:
    return f"{path if path.startswith('<') else os.path.abspath(path)}:{line}"


def _site_in(frame: FrameType) -> Site:
    code = frame.f_code
    path = code.co_filename
    instruction = (path, code.co_firstlineno, code.co_name, frame.f_lasti)
    site = _by_instruction.get(instruction)
    # A hook is known by its module, since the user's compiler may lie in the same folder.
    if site is None and _lockstep.is_of_probe(frame.f_globals.get("__name__")):
        site = _by_instruction[instruction] = NOWHERE
    elif site is None:
        name = place_name(path, _line_of(frame))
        function = getattr(code, "co_qualname", code.co_name)
        site = _by_instruction[instruction] = _by_name.setdefault(name, Site(name, function))
    return site


def _is_command_line(frame: FrameType) -> bool:
    in_main = frame.f_globals.get("__name__") == "__main__"
    return in_main and frame.f_code.co_filename in ("<string>", "<stdin>")


def locate(frame: FrameType | None) -> Site:
    """Gives the site of the nearest frame that is not a helper's."""
    command_line = None
    while frame is not None:
        role = role_of(frame.f_code.co_filename)
        if role is Role.PROGRAM and (site := _site_in(frame)) is not NOWHERE:
            return site
        if role is not Role.HELPER:
            break
        if command_line is None and _is_command_line(frame):
            command_line = frame
        frame = frame.f_back
    return NOWHERE if command_line is None else _site_in(command_line)
