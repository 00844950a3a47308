"""Whether an indexed file still holds the content that was indexed."""

from enum import Enum, auto

from .. import storage
from ..catalogue import File
from ..images import Content
from .batch import read_file


class Freshness(Enum):
    UNCHANGED = auto()
    CHANGED = auto()
    MISSING = auto()
    """It was deleted, or its folder is offline."""
    UNREACHABLE = auto()
    """Not even its stamp can be read."""
    UNREADABLE = auto()
    """Its stamp has changed, and its bytes cannot be read."""


def freshness(file: File) -> Freshness:
    """The file is read only if its stamp has changed."""
    try:
        if storage.stat(file.path).stamp == file.stamp:
            return Freshness.UNCHANGED
    except (FileNotFoundError, NotADirectoryError):
        return Freshness.MISSING
    except OSError:
        return Freshness.UNREACHABLE
    outcome, _ = read_file(file.path)
    if outcome.digest == file.digest:
        return Freshness.UNCHANGED
    return Freshness.CHANGED if outcome.stamp else Freshness.UNREADABLE


def read_if_unchanged(path: str, digest: bytes) -> Content | None:
    """The content at `path`, if it has this digest."""
    outcome, data = read_file(path)
    return data if outcome.digest == digest else None
