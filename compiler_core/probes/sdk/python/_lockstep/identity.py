"""What pairs a unit of one run with the same unit of another."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass

from .value_text import digest, show

_LONGEST_WORDS = 200


@dataclass(frozen=True)
class Identity:
    """Make one with `identity`."""

    name: str
    # A digest of all that tells the unit from others of its name.
    variant: int
    # The variant as a user would describe it.
    words: str
    # The compiler's name. If empty, the process's name is used.
    tool: str


def identity(
    name: object, variant: object = None, words: Iterable[str] = (), tool: str = ""
) -> Identity:
    """`variant` is any value, such as the source and options. It must be equal in every run."""
    text = textwrap.shorten(", ".join(filter(None, words)), _LONGEST_WORDS, placeholder=" ...")
    return Identity(str(name), digest(show(variant)), text, tool)
