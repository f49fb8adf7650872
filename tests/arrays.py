"""Writes NumPy's files without NumPy, in a test or inside a run."""

import struct

CODES = {"f2": "e", "f4": "f", "f8": "d", "i4": "i"}


def npy(values: list[float], kind: str = "<f4", shape: tuple[int, ...] = ()) -> bytes:
    header = {"descr": kind, "fortran_order": False, "shape": shape or (len(values),)}
    text = f"{header}\n".encode()
    data = struct.pack(f"{kind[0]}{len(values)}{CODES[kind[1:]]}", *values)
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text + data
