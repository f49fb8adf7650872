"""Finds types that two files define under one name.

The linker silently takes one's inline functions for both, and the program crashes far from there.
"""

import re
from collections import defaultdict
from pathlib import Path

from checkout import say

DEFINITION = re.compile(r"(?:struct|class|union|enum class|enum) (\w+)(?: final)?(?: : .*)? \{")


def types_in(source: str) -> set[str]:
    """Those that other files can see, in code that clang-format has laid out."""
    names, scopes = set(), []
    for line in source.splitlines():
        if opening := re.fullmatch(r"(?:inline )?namespace ([\w:]*) ?\{", line):
            scopes.append(opening[1])
        elif line.startswith("}  // namespace") and scopes:
            scopes.pop()
        elif (definition := DEFINITION.match(line)) and scopes and all(scopes):
            names.add("::".join([*scopes, definition[1]]))
    return names


def check(files: list[Path]) -> bool:
    places = defaultdict(list)
    for file in files:
        for name in types_in(file.read_text()):
            places[name].append(str(file))
    clashes = {name: where for name, where in places.items() if len(where) > 1}
    for name, where in sorted(clashes.items()):
        say(f"{name} is defined in {' and '.join(where)}")
    return not clashes
