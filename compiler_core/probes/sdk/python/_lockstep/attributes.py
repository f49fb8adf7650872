"""Reads the state of objects, for the text of an IR and for sort keys."""

import contextlib
import types


def attributes(value: object) -> list[tuple[str, object]]:
    """Reads an object's dictionary and slots, without running the program's code."""
    found: dict[str, object] = {}
    with contextlib.suppress(AttributeError, TypeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if type(slot) is types.MemberDescriptorType:
                    with contextlib.suppress(AttributeError):
                        found[name] = slot.__get__(value)
    return list(found.items())
