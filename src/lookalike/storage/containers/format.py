"""What each format of container gives, and the limit that all of them keep."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO, NamedTuple, Protocol

from ..base import Storage, size_in

_FREE_BYTES, _MOST_RATIO = 2**27, 100
BOMB = f"it unpacks to over {_MOST_RATIO} times its size, as a bomb does; if you trust it, unpack it"
LINK = "it is a link or a special file, and those are not followed in a container"


class Damaged(Exception):
    """The rest of a container cannot be read. The message says why."""


class Source(NamedTuple):
    """One version of a container's file."""

    host: Storage
    path: str
    stamp: str

    @property
    def size(self) -> int:
        return size_in(self.stamp)


class Member(NamedTuple):
    name: str
    size: int = 0
    place: str = ""
    """All that `open_member` needs to find it: numbers with commas between, which rise through the file."""
    refusal: str | None = None
    read: Callable[[], bytes] | None = None
    """In an archive. It works until the next member is asked for."""
    row: Mapping[str, Any] | None = None
    """In a table: its other columns."""


class Format(Protocol):
    """A module of this package. It may raise anything for a damaged file, and `OSError` only from the host."""

    def members(self, source: Source) -> Iterator[Member]: ...

    def open_member(self, source: Source, size: int, place: list[int]) -> BinaryIO: ...


def most_unpacked(packed: int) -> int:
    return _FREE_BYTES + _MOST_RATIO * packed
