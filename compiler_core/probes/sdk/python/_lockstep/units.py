"""Keeps the records of each unit: one program on its way from source to code.

A unit has a stage file, which gets a digest of the IR after each stage, and then the final code.
Most units last for one call. IR that outlives calls remembers its unit in a table here.
"""

import hashlib
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from .adapters import IrAdapter, adapter_of
from .binaries import digests_of
from .directives import directives
from .guard import on_fork
from .identity import Identity
from .stage_file import StageFile
from .tests import current_test
from .validation import Validator, fault_in
from .value_text import digest

# The names and contents of a program's final code.
Sources = Sequence[tuple[str, str | bytes]]

_forks = 0


def _count_fork() -> None:
    global _forks
    _forks += 1


on_fork(after_in_child=_count_fork)


class Unit:
    """A unit has no file before its first stage, so a program served from a cache leaves none."""

    def __init__(self, identity: Identity) -> None:
        self.identity = identity
        self.test = current_test()
        self.records = 0
        self.stage_names: set[str] = set()
        self.validator = Validator(identity.name)
        # Whether a stage has run since the last record without leaving one.
        self.skipped_stages = False
        # The digest of the last code, and the labels of code that awaited.py has yet to see.
        self.code_digest = 0
        self.new_labels: list[str] = []
        self._mark = 0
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
            known = self.identity
            self._file.unit(known.name, self.test, known.variant, known.words)
            if known.tool:
                self._file.tool(known.tool)
            for name, key in self._keys.items():
                self._file.output(name, key)
        return self._file

    def take_mark(self) -> int:
        """A digest of all the unit's IR, or zero if none was looked at since the last call."""
        mark, self._mark = self._mark, 0
        return mark

    def add_key(self, name: str, key: str) -> None:
        if name not in self._keys:
            if self.begun:
                self.file.output(name, key)
            self._keys[name] = key

    def record_ir(
        self,
        stage: str,
        depth: int,
        ir: Any,
        text: Callable[[Any], str],
        only_if_changed: bool = False,
    ) -> None:
        """`text` prints IR that has no adapter."""
        adapter = adapter_of(ir)
        if adapter is not None and adapter.outlives_calls:
            _adopt(ir, self)
        changed = self._record(
            stage, depth, (adapter.text if adapter else text)(ir), only_if_changed
        )
        if changed and adapter is not None and directives.validate:
            self.validator.judge(fault_in(ir, adapter), stage)

    def record_text(self, stage: str, depth: int, subject: str, text: str) -> None:
        self._record(stage, depth, text, only_if_changed=False, subject=subject)

    def record_inner_stages(self, stage_file: bytes, depth: int) -> None:
        self.file.take_over(stage_file, depth, self._digests.get("", 0))

    def record_code(self, stage: str, depth: int, sources: Sources) -> None:
        text = ""
        for name, source in sources:
            digests = digests_of(source)
            self._sources[name] += 1
            count = self._sources[name]
            self.new_labels.append(name if count == 1 else f"{name} ({count})")
            self.file.output(self.new_labels[-1], source, digests)
            shown = f"binary {digests.stripped:016x}" if digests.stripped else as_text(source)
            text += f"==> {name} <==\n{shown}\n"
        self._record(stage, depth, text, only_if_changed=False)
        # Later records must not make two runs seem to agree once their code has differed.
        self.code_digest = self._digests[""]
        self._earlier_code = f"after code {self.code_digest:016x}\n"
        self.validator.withdraw()

    def _record(
        self, stage: str, depth: int, text: str, only_if_changed: bool, subject: str = ""
    ) -> bool:
        file = self.file
        text = self._earlier_code + text
        before, after = self._digests.get(subject), digest(text)
        self._digests[subject] = after
        self._mark = sum(self._digests.values())
        changed = after != before
        if changed or not only_if_changed:
            file.stage(
                stage, subject, depth, after, text if changed and directives.capture else None
            )
            self.records += 1
            self.stage_names.add(stage)
        self.skipped_stages = False
        return changed


def as_text(code: str | bytes) -> str:
    if isinstance(code, str):
        return code
    return f"binary {hashlib.blake2b(code, digest_size=16).hexdigest()}"


# The unit of each IR object that outlives calls, by address. An attribute of the object itself
# would be pickled, and become part of the compiler's cache keys.
_owners: dict[int, tuple[weakref.ref[Any], Unit]] = {}


def _adopt(ir: Any, unit: Unit) -> None:
    address, owners = id(ir), _owners
    owners[address] = weakref.ref(ir, lambda _: owners.pop(address, None)), unit


def adopt_copy(original: Any, copy: Any) -> None:
    """For IR that outlives calls: makes a copy belong to the unit of its original."""
    if (owner := _owners.get(id(original))) is not None:
        _adopt(copy, owner[1])


def unit_of(ir: Any, adapter: IrAdapter) -> Unit:
    """The unit that an IR object came from, or a new one if it was built by hand or loaded."""
    if (owner := _owners.get(id(ir))) is None:
        return Unit(adapter.identity(ir))
    unit = owner[1]
    # Tests that share an object come in any order, so each has a unit of its own.
    return unit if unit.test == current_test() else Unit(unit.identity)
