"""The pictures that an index keeps under its users' keys.

Such a picture's path is `key://` and its key. That names no place, so the index folder can be moved. Its bytes are
a file in that folder, which the version in its stamp names, and which never changes.
"""

import errno
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO, Self
from urllib.parse import unquote

from ..disk import PathLike
from .base import Entry, Stat, Storage

SCHEME = "key://"
FOLDER = "keyed"

_UNSAFE = re.compile(r"[%\\\x00-\x1f\x7f-\x9f]|^/|/\Z|(?<=/)/|(?:^|(?<=/))\.(?=\.?(?:/|\Z))")
"""What would make a part of the path empty, `.` or `..`, or be lost in a terminal; and the escape itself."""
_LONGEST_STEM = 200
"""In bytes. File systems allow 255 for a name."""


def path_of(key: str) -> str:
    return SCHEME + _UNSAFE.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), key)


def key_of(path: str) -> str | None:
    """None for any other file's path."""
    return unquote(path.removeprefix(SCHEME)) if path.startswith(SCHEME) else None


def place_of(index: PathLike, name: str) -> str:
    """The file that has this name among an index's pictures."""
    return os.path.join(index, FOLDER, name[:2], name)


def name_in(stamp: str) -> str:
    return stamp.split()[2]


class KeyedPath(str):
    """A keyed picture's path that any process can open, as it carries its stamp and its index's folder."""

    stamp: str
    index_folder: str

    def __new__(cls, path: str, stamp: str, index_folder: PathLike) -> Self:
        self = super().__new__(cls, path)
        self.stamp, self.index_folder = stamp, os.fspath(index_folder)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return KeyedPath, (str(self), self.stamp, self.index_folder)

    @property
    def file_name(self) -> str:
        """For a copy of it: the key's last part, made safe for any file system, with its format's extension."""
        extension = "." + name_in(self.stamp).partition(".")[2]
        name = re.sub(r'[<>:"|?*]|^\.', "_", self.rpartition("/")[2])
        stem = name[: -len(extension)] if name.lower().endswith(extension) else name
        return stem.encode()[:_LONGEST_STEM].decode(errors="ignore") + extension


class KeyedStorage(Storage):
    """The storage of one path. A plain string does not say which index it is of, so nothing is there."""

    def __init__(self, path: str) -> None:
        self._path = path

    def _place(self) -> tuple[str, str]:
        if not isinstance(path := self._path, KeyedPath):
            raise FileNotFoundError(errno.ENOENT, "The index in use has no such key", path)
        return place_of(path.index_folder, name_in(path.stamp)), path.stamp

    def _status(self, status: os.stat_result) -> Stat:
        """With the stored time, since copying the index's folder changes the files' own."""
        return Stat(f"{status.st_size} {self._place()[1].partition(' ')[2]}", True, False)

    def scan(self, folder: str) -> Iterator[Entry]:
        return iter(())

    def stat(self, path: str) -> Stat:
        return self._status(os.stat(self._place()[0]))

    def open(self, path: str) -> BinaryIO:
        return open(self._place()[0], "rb", buffering=0)

    def fstat(self, file: BinaryIO) -> Stat:
        return self._status(os.fstat(file.fileno()))
