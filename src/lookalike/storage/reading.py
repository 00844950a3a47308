"""Reading a file in any storage: as a stream, whole, or only its start."""

import io
import mmap
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from ..disk import PathLike
from .paths import stat
from .registry import storage_for


class _ReportingReader(io.RawIOBase):
    def __init__(self, file: Any, on_read: Callable[[], None] | None) -> None:
        self._file, self._on_read = file, on_read

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        if self._on_read:
            self._on_read()
        return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


def open_file(path: PathLike, on_read: Callable[[], None] | None = None) -> BinaryIO:
    """A buffered file. It calls `on_read` for each part, to show that a long job is not hung."""
    path = os.fspath(path)
    return io.BufferedReader(_ReportingReader(storage_for(path).open(path), on_read))


def read_head(path: str, length: int) -> tuple[bytes, int]:
    """Up to `length` of a file's first bytes, and its whole size."""
    storage = storage_for(path)
    with storage.open(path) as file:
        size = storage.fstat(file).size
        return file.read(min(length, size)), size


def read_bytes(path: str, limit: int) -> bytes | None:
    """A whole file; None if it is larger than `limit`."""
    storage = storage_for(path)
    with storage.open(path) as file:
        return file.read() if storage.fstat(file).size <= limit else None


@contextmanager
def mapped(path: str) -> Iterator[bytes | mmap.mmap]:
    """A whole file, memory-mapped if it is local."""
    storage = storage_for(path)
    with storage.open(path) as file:
        if storage.is_local and storage.fstat(file).size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                yield data
        else:
            yield file.read()


def same_bytes(first: PathLike, second: PathLike) -> bool:
    """Compare two files byte by byte. Unlike `filecmp`, this caches nothing."""
    if stat(os.fspath(first)).size != stat(os.fspath(second)).size:
        return False
    with open_file(first) as one, open_file(second) as other:
        while chunk := one.read(2**20):
            if chunk != other.read(2**20):
                return False
    return True
