"""A container as a storage. A member's path is the container's path, a separator and its name."""

import errno
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from threading import Lock
from typing import BinaryIO, cast

from ..base import FOLDER, Entry, ListedEntry, Located, Stat, Storage, located, place_in, size_in, version_of
from ..ranges import fetch_from, range_file, status_of
from .format import BOMB, Damaged, Format, Member, Source, most_unpacked

_FORMATS = {".zip": "zip", ".tar": "tar", ".tar.gz": "tar", ".tgz": "tar", ".parquet": "parquet"}
STREAMS = ".tar.gz", ".tgz", ".parquet"
ENDS_OF_CONTAINERS = re.compile(
    f"({'|'.join(map(re.escape, _FORMATS))})(?=$|[/{re.escape(os.sep)}])", re.IGNORECASE
).finditer
_ESCAPES = re.compile(r"^/|^\w:/|(^|/)\.\.(/|$)|\0").search
_MOST_HELD = 500_000
"""Members in the listings that a process keeps."""


def is_container_name(name: str) -> bool:
    return name.lower().endswith(tuple(_FORMATS))


@dataclass
class Listing:
    stamps: dict[str, str] = field(default_factory=dict)
    """By path, in the container's order."""
    faults: dict[str, str] = field(default_factory=dict)
    """By path, why a member is refused, or why the container gave less than all."""

    @cached_property
    def folders(self) -> dict[str, dict[str, None]]:
        """By path, the paths in it, up to the root."""
        found: dict[str, dict[str, None]] = {}
        for path in self.stamps:
            while (folder := os.path.dirname(path)) != path and path not in found.setdefault(folder, {}):
                found[folder][path], path = None, folder
        return found


_held: dict[Source, Listing] = {}
_holding = Lock()


class Container(Storage):
    """Its own path is both a file and a folder. A member's stamp ends in its place in the container."""

    def __init__(self, source: Source) -> None:
        self.source, self.path, self.is_remote = source, source.path, source.host.is_remote
        self._version = f"{source.stamp.split()[1]} {version_of(source.stamp)}"

    @property
    def _format(self) -> Format:
        name = next(name for ending, name in _FORMATS.items() if self.path.lower().endswith(ending))
        return cast(Format, import_module(f".{name}", __package__))

    def list(self, on_member: Callable[[str, Member], None] | None = None) -> Listing:
        """Pass through the container. Raises `OSError` only if it is out of reach."""
        listing, left = Listing(), most_unpacked(self.source.size)
        try:
            with _as_damage():
                for member in self._format.members(self.source):
                    name = member.name.replace("\\", "/")
                    path = os.sep.join(
                        [self.path, *(part for part in name.split("/") if part not in ("", "."))]
                    )
                    if refusal := "its name leads out of the container" if _ESCAPES(name) else member.refusal:
                        listing.faults[path] = refusal
                    elif (left := left - member.size) < 0:
                        raise Damaged(BOMB)
                    elif path != self.path:
                        if listing.stamps.pop(path, None):
                            listing.faults[path] = "an earlier member had this name; only the last is read"
                        listing.stamps[path] = f"{member.size} {self._version} {member.place}"
                        if on_member:
                            on_member(path, member._replace(read=member.read and _as_os_error()(member.read)))
        except Damaged as damage:
            count = len(listing.stamps)
            listing.faults[self.path] = (
                f"{damage}; only its first {count:,} files are read" if count else str(damage)
            )
        return listing

    def _listing(self) -> Listing:
        with _holding:
            listing = _held.pop(self.source) if self.source in _held else self.list()
            _held[self.source] = listing
            while len(_held) > 1 and sum(len(each.stamps) for each in _held.values()) > _MOST_HELD:
                del _held[next(iter(_held))]
            return listing

    def scan(self, folder: str) -> Iterator[Entry]:
        if not self.stat(folder).is_dir:
            raise OSError(errno.ENOTDIR, os.strerror(errno.ENOTDIR))
        listing = self._listing()
        for path in listing.folders.get(folder, ()):
            status = _status(listing, path)
            yield ListedEntry(os.path.basename(path), located(path, status.stamp), status)

    def stat(self, path: str) -> Stat:
        if path == self.path:
            return Stat(self.source.stamp, is_file=True, is_dir=True)
        if isinstance(path, Located) and f" {self._version} " in path.stamp:
            return Stat(path.stamp, is_file=True, is_dir=False)
        return _status(self._listing(), self.absolute(path))

    def open(self, path: str) -> BinaryIO:
        if path == self.path:
            return self.source.host.open(path)
        if not (status := self.stat(path)).is_file:
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        with _as_os_error():
            file = self._format.open_member(self.source, status.size, place_in(status.stamp))

        def fetch(start: int, length: int) -> bytes:
            with _as_os_error():
                if len(data := fetch_from(file)(start, length)) < length:
                    raise EOFError
                return data

        return range_file(fetch, size_in(status.stamp), status, file.close)

    def fstat(self, file: BinaryIO) -> Stat:
        return status_of(file) or self.source.host.fstat(file)

    def absolute(self, path: str) -> str:
        return path if isinstance(path, Located) else self.source.host.absolute(path)

    def resolve(self, path: str) -> str:
        """A link to a container keeps its name, as what it leads to may have no extension."""
        folder = os.path.dirname(self.path)
        resolved = self.source.host.resolve(folder)
        return self.absolute(
            path if resolved == folder else os.path.join(resolved, path[len(folder) :].lstrip(os.sep))
        )

    def is_readable(self, path: str) -> bool:
        return self.source.host.is_readable(self.path)


def _status(listing: Listing, path: str) -> Stat:
    if stamp := listing.stamps.get(path):
        return Stat(stamp, is_file=True, is_dir=False)
    if path in listing.folders:
        return FOLDER
    raise OSError(errno.ENOENT, os.strerror(errno.ENOENT))


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except Damaged:
        raise
    except Exception as error:  # The libraries raise every kind, and Arrow an OSError without a number.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise Damaged("it is cut off or damaged") from error


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        with _as_damage():
            yield
    except Damaged as damage:
        raise OSError(errno.EIO, "The container is damaged there") from damage
