"""Local folders, mounted drives and network shares: whatever the operating system opens."""

import os
from collections.abc import Iterator
from stat import S_ISDIR, S_ISREG
from typing import BinaryIO

from .base import Entry, Stat, Storage


def stamp_of(status: os.stat_result) -> str:
    """Tools can keep a changed file's modification time, but not its ctime."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _converted(status: os.stat_result) -> Stat:
    mode = status.st_mode
    return Stat(stamp_of(status), S_ISREG(mode), S_ISDIR(mode), status.st_dev, status.st_ino)


class _LocalEntry:
    __slots__ = ("_entry", "name", "path")

    def __init__(self, entry: os.DirEntry[str]) -> None:
        self._entry, self.name, self.path = entry, entry.name, entry.path

    def is_file(self) -> bool:
        return self._entry.is_file()

    def is_dir(self) -> bool:
        return self._entry.is_dir()

    def is_link(self) -> bool:
        return self._entry.is_symlink()

    def stamp(self) -> str:
        return stamp_of(self._entry.stat())


class LocalStorage(Storage):
    is_local = True

    def scan(self, folder: str) -> Iterator[Entry]:
        with os.scandir(folder) as entries:
            yield from map(_LocalEntry, entries)

    def stat(self, path: str) -> Stat:
        return _converted(os.stat(path))

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb", buffering=0)

    def fstat(self, file: BinaryIO) -> Stat:
        return _converted(os.fstat(file.fileno()))

    def absolute(self, path: str) -> str:
        return os.path.abspath(path)

    def resolve(self, path: str) -> str:
        return os.path.realpath(path)

    def is_link(self, path: str) -> bool:
        return os.path.islink(path)

    def is_readable(self, path: str) -> bool:
        return os.access(path, os.R_OK)
