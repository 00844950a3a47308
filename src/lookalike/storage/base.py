"""The interface that every kind of storage implements, and the format of its stamps."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import BinaryIO, NamedTuple, Protocol, Self

import xxhash

AT_ONCE = 16
"""Requests that one process has under way to a server."""


class Stat(NamedTuple):
    """The status of a file or folder, with links followed."""

    stamp: str
    """The size, the modification time in nanoseconds and a version, such as ctime, with spaces between.

    It differs whenever the file may have changed. The catalogue stores it, so another format would have
    every file read again.
    """
    is_file: bool
    is_dir: bool
    device: int = 0
    inode: int = 0
    """0 where files have no numbers, as on WebDAV."""

    @property
    def size(self) -> int:
        return size_in(self.stamp)

    @property
    def id(self) -> tuple[int, int] | None:
        """Equal for two names of one file; None without an inode."""
        return (self.device, self.inode) if self.inode else None


FOLDER = Stat("0 0 0", is_file=False, is_dir=True)
"""One that is only a part of its files' names."""


class Located(str):
    """A path with the stamp that a listing gave it, which spares the storage looking for it. A plain path works too.

    A member's stamp says where it lies, for as long as its container is unchanged.
    """

    stamp: str

    def __new__(cls, path: str, stamp: str = "") -> Self:
        self = super().__new__(cls, path)
        self.stamp = stamp
        return self


def located(path: str, stamp: str) -> str:
    """The path as `Located`, unless it is a local file's."""
    return Located(path, stamp) if place_in(stamp) or "://" in path else path


def place_in(stamp: str) -> list[int]:
    """Where a member lies in its container. Other files' stamps have no fourth part."""
    return list(map(int, stamp.rpartition(" ")[2].split(","))) if stamp.count(" ") == 3 else []


def version_of(text: str) -> str:
    """Any text as one short part of a stamp."""
    return xxhash.xxh3_64_hexdigest(text.encode(errors="replace"))


def size_in(stamp: str) -> int:
    return int(stamp.split()[0])


def same_size_and_time(first: str, second: str) -> bool:
    """Compare two stamps without their versions. On Windows, an open file and a listing differ in ctime."""
    return first.split()[:2] == second.split()[:2]


class Entry(Protocol):
    """An item of a folder's listing, like `os.DirEntry`. Its methods follow links, and may raise `OSError`."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> str: ...

    def is_file(self) -> bool: ...

    def is_dir(self) -> bool: ...

    def is_link(self) -> bool: ...

    def stamp(self) -> str: ...


class ListedEntry(NamedTuple):
    """An `Entry` of a storage that has no links, and whose listings say all."""

    name: str
    path: str
    status: Stat

    def is_file(self) -> bool:
        return self.status.is_file

    def is_dir(self) -> bool:
        return self.status.is_dir

    def is_link(self) -> bool:
        return False

    def stamp(self) -> str:
        return self.status.stamp


class Storage(ABC):
    """A place that holds files. It takes and gives whole paths, as the catalogue stores them.

    Every failure is an `OSError` with a `strerror`. `FileNotFoundError` and `NotADirectoryError` mean that
    nothing is there. Any other means that it is out of reach, and never counts as a deletion.
    """

    is_local = False
    """Whether its paths are the operating system's, so that files can be watched and moved."""
    is_remote = False
    """Whether each request waits for a server, so that many should be under way at once."""

    @abstractmethod
    def scan(self, folder: str) -> Iterator[Entry]:
        """The files and folders directly in `folder`, in any order."""

    @abstractmethod
    def stat(self, path: str) -> Stat: ...

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """The file, for reading. It is seekable, unless it is a pipe."""

    @abstractmethod
    def fstat(self, file: BinaryIO) -> Stat:
        """The status of a file that `open` gave, whatever has become of its path since."""

    # The defaults suit a storage without links, relative paths or permissions.

    def absolute(self, path: str) -> str:
        return path

    def resolve(self, path: str) -> str:
        """The absolute path, with links resolved."""
        return self.absolute(path)

    def look_ahead(self, paths: Collection[str]) -> None:  # noqa: B027
        """A hint that `stat` is about to be called for each of these."""

    def is_link(self, path: str) -> bool:
        return False

    def is_readable(self, path: str) -> bool:
        """Whether permissions allow reading something that exists."""
        return True
