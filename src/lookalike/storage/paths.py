"""The counterparts of `os` and `os.path` functions, for a path in any storage."""

import os
from collections.abc import Hashable, Iterator

from ..disk import PathLike
from .base import Entry, Located, Stat
from .keyed import KeyedPath
from .registry import host_for, storage_for


def scan(folder: str) -> Iterator[Entry]:
    return storage_for(folder).scan(folder)


def list_names(folder: str) -> list[str]:
    return [entry.name for entry in scan(folder)]


def stat(path: str) -> Stat:
    return storage_for(path).stat(path)


def _stat_or_none(path: PathLike) -> Stat | None:
    try:
        return stat(os.fspath(path))
    except (OSError, ValueError):  # A path with a null character raises ValueError.
        return None


def exists(path: PathLike) -> bool:
    return _stat_or_none(path) is not None


def lexists(path: str) -> bool:
    """As `exists`, but also true for a broken link."""
    return exists(path) or is_link(path)


def is_file(path: PathLike) -> bool:
    status = _stat_or_none(path)
    return status is not None and status.is_file


def is_dir(path: PathLike) -> bool:
    status = _stat_or_none(path)
    return status is not None and status.is_dir


def stamp_at(path: PathLike) -> str:
    """The stamp of a file or folder; empty if it cannot be examined."""
    status = _stat_or_none(path)
    return status.stamp if status else ""


def file_id(path: str) -> Hashable:
    """Equal for two names of one file: its device and inode or, without those, its resolved path."""
    if not is_local(path):
        return path
    status = _stat_or_none(path)
    return (status.id or resolve(path)) if status else path


def folder_id(folder: str) -> str:
    """Its device and inode, as the catalogue stores them; empty if it is gone.

    They tell a folder that was emptied from the mount point that its drive leaves behind.
    """
    status = _stat_or_none(folder)
    return f"{status.device} {status.inode}" if status else ""


def file_name(path: str) -> str:
    """The name for a copy. A keyed picture's path may end in one that is too long, or has no extension."""
    return path.file_name if isinstance(path, KeyedPath) else os.path.basename(path)


def is_local(path: str) -> bool:
    return host_for(path).is_local and storage_for(path).is_local


def is_remote(path: str) -> bool:
    return host_for(path).is_remote


def is_link(path: str) -> bool:
    return host_for(path).is_link(path)


def is_readable(path: str) -> bool:
    return storage_for(path).is_readable(path)


def absolute(path: PathLike) -> str:
    path = _as_path(path)
    return path if isinstance(path, Located) else host_for(path).absolute(path)


def resolve(path: PathLike) -> str:
    """The absolute path, with links resolved."""
    path = _as_path(path)
    return absolute(path) if is_remote(path) else storage_for(path).resolve(path)


def _as_path(given: PathLike) -> str:
    """A `file://` address is a local path."""
    path = os.fspath(given)
    if not path.startswith("file://"):
        return path
    from urllib.request import url2pathname

    return url2pathname(path.removeprefix("file://"))
