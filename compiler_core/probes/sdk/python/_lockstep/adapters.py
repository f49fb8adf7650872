"""Adapters tell the SDK how to print, validate, identify and save one class of IR."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .identity import Identity, identity
from .plain_text import plain_text


@functools.cache
def _has_base(kind: type, name: str) -> bool:
    return any(base.__name__ == name for base in kind.__mro__)


def is_a(value: object, class_name: str) -> bool:
    """`isinstance` by name. Importing the class would change the order of the program's imports."""
    kind: type = type(value)
    return _has_base(kind, class_name)


@dataclass(frozen=True)
class Call:
    """One call of a stage's function."""

    stage: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]


class IrAdapter:
    """Derive from this, override what applies, and pass an instance to `register_adapter`.

    No method may change the IR.
    """

    # The adapter is for instances of the class of this name, and of its subclasses.
    class_name = ""
    # Set this if the program keeps an IR object and has passes change it in place, with no one call
    # around them all. The object then belongs to a unit, and each pass on it joins that unit. The
    # class has to allow weak references.
    outlives_calls = False

    def text(self, ir: Any) -> str:
        """The text that is digested and shown in diffs. It must not hold addresses."""
        return plain_text(ir)

    def fault(self, ir: Any) -> str | None:
        """Why the IR is invalid, or None if it is valid."""
        return None

    def is_validation_error(self, error: BaseException) -> bool:
        """Whether a pass that raised this had finished, and then found its own result invalid."""
        return False

    def identity(self, ir: Any) -> Identity:
        """With `outlives_calls`: names the unit of an object that no traced stage has made."""
        return identity(self.class_name)

    def save(self, ir: Any, call: Call) -> Mapping[str, str]:
        """For `lockstep reduce`: the names and texts of the files that repeat `call` alone.

        The IR is "before.EXTENSION". The script reproduce.py loads it, prints "running STAGE",
        makes the call, and writes the result to after.txt beside itself.
        """
        raise NotImplementedError(f"the adapter for {self.class_name} cannot save it")


_adapters: list[IrAdapter] = []


def register_adapter(adapter: IrAdapter) -> None:
    _adapters.append(adapter)


def adapter_of(ir: object) -> IrAdapter | None:
    for adapter in _adapters:
        if is_a(ir, adapter.class_name):
            return adapter
    return None


def outlives_calls(ir: object) -> bool:
    adapter = adapter_of(ir)
    return adapter is not None and adapter.outlives_calls
