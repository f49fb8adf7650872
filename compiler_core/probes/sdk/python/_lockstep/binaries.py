"""Tells a binary's instructions and its debug information from the rest of it.

A trace has the digest of a binary without its debug information. Otherwise the time in one kernel's
line table would make every later stage differ, and take the blame for a defect in one of those.
The compiler's environment may have no library for ELF, so the table of sections is read here.
"""

import hashlib
import re
import struct
from typing import NamedTuple

# 64 bits and little-endian, as all GPU binaries are.
_MAGIC = b"\x7fELF\x02\x01"
# e_shoff, e_shnum and e_shstrndx.
_HEADER = struct.Struct("<40xQ12xHH")
# sh_name, sh_type, sh_flags, sh_offset and sh_size.
_SECTION = struct.Struct("<IIQ8xQQ24x")
# DWARF and NVIDIA's additions to it, with their relocations.
_DEBUG_INFO = re.compile(rb"(\.nv\.merc)?(\.rela?)?\.(z|nv_)?debug_")
_NOBITS, _ALLOC, _EXECINSTR = 8, 2, 4


class Digests(NamedTuple):
    """Both are zero for anything but an ELF file."""

    stripped: int = 0
    instructions: int = 0


def _digest(pieces: list[bytes]) -> int:
    return int.from_bytes(hashlib.blake2b(b"".join(pieces), digest_size=8).digest(), "little") | 1


def digests_of(code: str | bytes) -> Digests:
    if isinstance(code, str) or not code.startswith(_MAGIC):
        return Digests()
    try:
        table, count, names = _HEADER.unpack_from(code)
        sections = [_SECTION.unpack_from(code, table + i * _SECTION.size) for i in range(count)]
        names = sections[names][3]
    except (struct.error, IndexError, OverflowError):
        return Digests()
    kept, instructions, end = [], [], 0
    for name_at, kind, flags, offset, size in sorted(sections, key=lambda section: section[3]):
        name = code[names + name_at : code.find(b"\0", names + name_at)]
        if kind == _NOBITS:
            continue
        if flags & _EXECINSTR:
            instructions.append(code[offset : offset + size])
        # The build id is a digest of all the rest.
        elif (_DEBUG_INFO.match(name) and not flags & _ALLOC) or name == b".note.gnu.build-id":
            kept.append(code[end:offset])
            end = max(end, offset + size)
    return Digests(_digest([*kept, code[end:]]), _digest(instructions))
