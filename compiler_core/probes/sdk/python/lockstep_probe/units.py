"""A unit is one program on its way to code. This keeps its records and knows its SDFGs."""

import hashlib
import os
import textwrap
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import lockstep_probe as probe

from . import current_test
from .ir_text import ir_text, is_a
from .stage_file import StageFile
from .validation import Validator, fault_in_sdfg
from .value_text import digest, show

_CAPTURE = probe.requested("capture")
VALIDATE = probe.requested("validate")

_LONGEST_WORDS = 200

# The names and contents of a program's final code.
Sources = Sequence[tuple[str, str | bytes]]

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


os.register_at_fork(after_in_child=_count_fork)


@dataclass(frozen=True)
class Identity:
    name: str
    variant: int
    # The variant as a user would describe it.
    words: str
    # The compiler's name. Empty: that of the process.
    tool: str


def identity(name: object, variant: object, words: Iterable[str], tool: str = "") -> Identity:
    """`variant` is all that sets the program apart from others of its name."""
    text = textwrap.shorten(", ".join(filter(None, words)), _LONGEST_WORDS, placeholder=" ...")
    return Identity(str(name), digest(show(variant)), text, tool)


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


class Unit:
    """It has no file before its first stage, so a program served from a cache leaves none."""

    def __init__(self, program: Identity) -> None:
        self.program = program
        self.test = current_test.get()
        self.records = 0
        self.stage_names: set[str] = set()
        self.validator = Validator(program.name)
        # Whether a stage has run since the last record without leaving one.
        self.skipped_stages = False
        self._file: StageFile | None = None
        self._forks = _forks
        self._digests: dict[str, int] = {}
        self._keys: dict[str, str] = {}
        self._sources: Counter[str] = Counter()
        self._earlier_code = ""

    @property
    def begun(self) -> bool:
        return self._file is not None

    @property
    def file(self) -> StageFile:
        # A forked child must not write into its parent's file.
        if self._file is None or self._forks != _forks:
            self._file, self._forks, self._digests = StageFile(), _forks, {}
            self._file.unit(self.program.name, self.test, self.program.variant, self.program.words)
            if self.program.tool:
                self._file.tool(self.program.tool)
            for name, key in self._keys.items():
                self._file.output(name, key)
        return self._file

    def add_key(self, name: str, key: str) -> None:
        if name not in self._keys:
            if self.begun:
                self.file.output(name, key)
            self._keys[name] = key

    def record_ir(self, stage: str, depth: int, ir: Any, *, only_if_changed: bool = False) -> None:
        is_sdfg = is_a(ir, "SDFG")
        if is_sdfg:
            adopt(ir, self)
        changed = self._record(stage, depth, ir_text(ir), only_if_changed)
        if changed and is_sdfg and VALIDATE:
            self.validator.judge(fault_in_sdfg(ir), stage)

    def record_text(self, stage: str, depth: int, subject: str, text: str) -> None:
        self._record(stage, depth, text, only_if_changed=False, subject=subject)

    def record_inner_stages(self, stage_file: bytes, depth: int) -> None:
        self.file.take_over(stage_file, depth, self._digests.get("", 0))

    def record_code(self, stage: str, depth: int, sources: Sources) -> None:
        for name, source in sources:
            self._sources[name] += 1
            count = self._sources[name]
            self.file.output(name if count == 1 else f"{name} ({count})", source)
        text = "".join(f"==> {name} <==\n{_as_text(source)}\n" for name, source in sources)
        self._record(stage, depth, text, only_if_changed=False)
        # Later records must not make two runs seem to agree once their code has differed.
        self._earlier_code = f"after code {self._digests['']:016x}\n"
        self.validator.acquit()

    def _record(
        self, stage: str, depth: int, text: str, only_if_changed: bool, subject: str = ""
    ) -> bool:
        file = self.file
        text = self._earlier_code + text
        before, after = self._digests.get(subject), digest(text)
        self._digests[subject] = after
        changed = after != before
        if changed or not only_if_changed:
            file.stage(stage, subject, depth, after, text if changed and _CAPTURE else None)
            self.records += 1
            self.stage_names.add(stage)
        self.skipped_stages = False
        return changed


def _as_text(code: str | bytes) -> str:
    if isinstance(code, str):
        return code
    return f"{len(code)} bytes, BLAKE2 {hashlib.blake2b(code, digest_size=16).hexdigest()}"


# By address, and not on the SDFG itself, where it would be pickled and fingerprinted.
_owners: dict[int, tuple[weakref.ref[Any], Unit]] = {}


def adopt(sdfg: Any, unit: Unit) -> None:
    address, owners = id(sdfg), _owners
    owners[address] = weakref.ref(sdfg, lambda _: owners.pop(address, None)), unit


def adopt_copy(original: Any, copy: Any) -> None:
    if (owner := _owners.get(id(original))) is not None:
        adopt(copy, owner[1])


def unit_of(sdfg: Any) -> Unit:
    """The unit that an SDFG came from, or a new one if it was built by hand or loaded."""
    if (owner := _owners.get(id(sdfg))) is None:
        # Only the signature: the rest may already differ from run to run.
        arguments = sorted(item for item in sdfg.arrays.items() if not item[1].transient)
        signature = [(name, show(data.dtype), show(data.shape)) for name, data in arguments]
        return Unit(identity(sdfg.name, signature, starmap(describe_data, arguments)))
    unit = owner[1]
    # Tests that share an SDFG come in any order, so each has a unit of its own.
    return unit if unit.test == current_test.get() else Unit(unit.program)
