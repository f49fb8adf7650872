"""Writes one stage file, in the format of compiler_core/trace/wire.h."""

import ctypes
import itertools
import os
import struct
import threading
from collections.abc import Iterator

import _lockstep

from .guard import note_stage

_HEADER = struct.Struct("=QII")
_RECORD = struct.Struct("=HHIIIQQ")
_STRING, _STAGE, _PART, _TEXT, _UNIT, _OUTPUT, _TOOL = 0, 1, 2, 3, 5, 6, 7

_numbers = itertools.count()
_folder = os.path.join(_lockstep.run_folder, "stages")


def divert(folder: str) -> None:
    """In a trial: has each stage file go on as a copy in a new folder, or nowhere if that is ""."""
    global _folder
    _folder = folder
    if folder:
        os.mkdir(folder)


def encode(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="backslashreplace")


def _records(file: bytes) -> Iterator[tuple[int, int, str, str, int, bytes]]:
    """The kind, depth, name, subject, digest and content of each record."""
    strings = [""]
    at, end = _HEADER.size, _HEADER.unpack_from(file)[0]
    while at < end:
        kind, depth, length, name, subject, digest, _ = _RECORD.unpack_from(file, at)
        content = file[at + _RECORD.size : at + _RECORD.size + length]
        at += _RECORD.size + length + -length % 8
        if kind == _STRING:
            strings.append(content.decode(errors="replace"))
        else:
            yield kind, depth, strings[name], strings[subject], digest, content


class StageFile:
    """Threads may share one. The file is valid at any time, since its header is written last."""

    def __init__(self) -> None:
        process = _lockstep.real_process()
        if process == _lockstep.first_process:
            process = os.environ.get("LOCKSTEP_TAPPED", process)
        self._descriptor: int | None = None
        self._folder = _folder
        while self._descriptor is None and _folder:
            self._path = os.path.join(_folder, f"{process}.{next(_numbers)}")
            try:
                self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
            except FileExistsError:
                continue
        self._lock = threading.RLock()
        self._strings = {"": 0}
        self._size = _HEADER.size
        self._running = 0
        self._lost = False
        self._write_header()

    def unit(self, name: str, test: str, variant: int, words: str) -> None:
        self._append(_UNIT, name=name, subject=test, digest=variant, content=encode(words))

    def tool(self, name: str) -> None:
        self._append(_TOOL, name=name)

    def stage(self, name: str, subject: str, depth: int, digest: int, text: str | None) -> None:
        with self._lock:
            self._append(_STAGE, name=name, subject=subject, depth=depth, digest=digest)
            if text is not None:
                self._append(_TEXT, content=encode(text))

    def take_over(self, inner: bytes, depth: int, own_digest: int) -> None:
        """Copies the stages of another file. Records of its whole module get `own_digest`."""
        of_function = False
        for kind, inner_depth, name, subject, digest, content in _records(inner):
            if kind in (_STAGE, _PART):
                of_function = bool(subject)
            if kind == _STAGE or (kind in (_PART, _TEXT) and of_function):
                self._append(
                    kind,
                    name=name,
                    subject=subject,
                    depth=depth + inner_depth,
                    digest=digest if of_function else own_digest,
                    content=content,
                )

    def output(self, name: str, content: str | bytes, digests: tuple[int, int] = (0, 0)) -> None:
        self._append(
            _OUTPUT, name=name, digest=digests[0], shape=digests[1], content=encode(content)
        )

    def running(self, name: str) -> None:
        with self._lock:
            self._running = self._intern(name)
            self._write_header()
        note_stage(encode(name), ctypes.c_size_t(len(encode(name))))

    def close(self) -> None:
        """Frees the descriptor, as a process may have thousands of units. A write reopens it."""
        with self._lock:
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None

    def rename(self, name: str) -> None:
        os.rename(self._path, os.path.join(self._folder, name))

    def _move(self) -> None:
        self.close()
        with open(self._path, "rb") as file:
            content = file.read(self._size)
        self._folder, self._path = _folder, os.path.join(_folder, f"copy.{next(_numbers)}")
        with open(self._path, "wb") as file:
            file.write(content)

    def _intern(self, text: str) -> int:
        if text not in self._strings:
            self._append(_STRING, content=encode(text))
            self._strings[text] = len(self._strings)
        return self._strings[text]

    def _append(
        self,
        kind: int,
        *,
        name: str = "",
        subject: str = "",
        depth: int = 0,
        digest: int = 0,
        shape: int | None = None,
        content: bytes = b"",
    ) -> None:
        with self._lock:
            names = self._intern(name), self._intern(subject)
            record = _RECORD.pack(
                kind, depth, len(content), *names, digest, digest if shape is None else shape
            )
            record += content + bytes(-len(content) % 8)
            if not self._lost and self._write(record, self._size):
                self._size += len(record)
            else:
                self._lost = True
            self._write_header()

    def _write_header(self) -> None:
        self._write(_HEADER.pack(self._size, self._running, self._lost), 0)

    def _write(self, data: bytes, offset: int) -> bool:
        if not _folder:
            return True
        try:
            if self._folder != _folder:
                self._move()
            if self._descriptor is None:
                self._descriptor = os.open(self._path, os.O_WRONLY)
            return os.pwrite(self._descriptor, data, offset) == len(data)
        except OSError as error:
            _lockstep.note_failure("write a trace", error, essential=True)
            return False
