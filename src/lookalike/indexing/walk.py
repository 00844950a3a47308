"""Finding the files beneath the indexed folders."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..disk import is_within
from .exclusions import Exclusions
from .names import real, rebased

# Besides all that begins with a dot: thumbnail caches and recycle bins.
_LEFT_OUT = {
    "@eadir",
    "@recycle",
    "@recently-snapshot",
    "#recycle",
    "#snapshot",
    "$recycle.bin",
    "__macosx",
    "system volume information",
    "thumbs.db",
}


class _Stop(NamedTuple):
    """A folder that is yet to be listed."""

    folder: str
    target: str
    """The same folder, with links resolved."""
    parent_device: int | None = None
    names: Collection[str] | None = None
    """The only entries to look at."""


@dataclass
class Walk:
    """Iterating yields (path, status) for each regular file, once, however links loop."""

    roots: Mapping[str, list[str]]
    """Each folder with its exclusion patterns, which also hold in any root beneath it."""
    avoid: str
    """The index's own folder."""
    indexed: Mapping[str, list[str]] = field(default_factory=dict)
    """The same for all folders of the index, walked now or not."""
    only: Sequence[str] | None = None
    """Files and folders within the roots, none within another, to look at in place of everything."""
    on_excluded: Callable[[str, str], None] | None = None
    """Called with each path that a pattern leaves out, and where it leads."""
    failures: dict[str, str] = field(default_factory=dict)
    """Paths that could not be examined, with the reason."""
    mounts: list[str] = field(default_factory=list)
    """Folders behind a link, or on another device than their parent; each may be unplugged by itself."""

    def __post_init__(self) -> None:
        self._exclusions = Exclusions({**self.indexed, **self.roots})

    def excluded(self, path: str) -> bool:
        """Whether a pattern names `path` or a folder above it."""
        return bool(self._exclusions) and self._exclusions.covers(path, os.path.realpath(path))

    def reaches(self, path: str) -> bool:
        """Whether a walk of everything would come to `path`, if it exists."""
        visible = any(_is_visible_in(path, root) for root in self.roots)
        return visible and not is_within(path, real(self.avoid)) and not self.excluded(path)

    def __iter__(self) -> Iterator[tuple[str, os.stat_result]]:
        visited = {_identity(self.avoid, os.stat(self.avoid))}
        ahead = sorted(self._starts(), key=lambda stop: stop.folder, reverse=True)
        while ahead:
            stop = ahead.pop()
            folder = stop.folder
            try:
                status = os.stat(folder)
                identity = _identity(folder, status)
                if identity in visited or self._exclusions.covers(folder, stop.target):
                    continue
                visited.add(identity)
                if stop.parent_device is not None and (
                    stop.parent_device != status.st_dev or os.path.islink(folder)
                ):
                    self.mounts.append(folder)
                below = []
                for path, target, status_below in self._entries(stop):
                    if stat.S_ISDIR(status_below.st_mode):
                        below.append(_Stop(path, target, status.st_dev))
                    elif stat.S_ISREG(status_below.st_mode):
                        yield path, status_below
                ahead += sorted(below, reverse=True)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.failures[folder] = f"the folder cannot be read: {error.strerror}"

    def _starts(self) -> Iterator[_Stop]:
        names = defaultdict(set)
        for path in self.roots if self.only is None else self.only:
            if path in self.roots:
                yield _Stop(path, os.path.realpath(path))
            else:
                names[os.path.dirname(path)].add(os.path.basename(path))
        for folder in names:
            yield _Stop(folder, os.path.realpath(folder), names=names[folder])

    def _entries(self, stop: _Stop) -> Iterator[tuple[str, str, os.stat_result]]:
        behind_a_link, excluding = stop.target != stop.folder, bool(self._exclusions)
        with os.scandir(stop.folder) as entries:
            for entry in entries:
                if stop.names is not None and entry.name not in stop.names:
                    continue
                path = target = entry.path
                if is_link := entry.is_symlink():
                    target = real(path)
                elif behind_a_link:
                    target = rebased(path, stop.folder, stop.target)
                if excluding and self._exclusions.covers(path, target):
                    if self.on_excluded:
                        self.on_excluded(path, target)
                    continue
                if is_hidden(entry.name) or (is_link and self._reached_anyway(target)):
                    continue
                try:
                    yield path, target, entry.stat()
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self.failures[path] = f"it cannot be examined: {error.strerror}"

    def _reached_anyway(self, target: str) -> bool:
        """A link into a root would list its files twice; one to a folder above a root is a loop."""
        return any(is_within(root, target) or _is_visible_in(target, root) for root in self.indexed)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LEFT_OUT


def is_unplugged(folder: str) -> bool:
    """Whether `folder` is gone, empty or unreadable, as the mount point of an absent drive is."""
    try:
        with os.scandir(folder) as entries:
            return all(is_hidden(entry.name) for entry in entries)
    except OSError:
        return True


def _is_visible_in(path: str, root: str) -> bool:
    return is_within(path, root) and not any(map(is_hidden, path[len(root) :].split(os.sep)))


def _identity(folder: str, status: os.stat_result) -> Hashable:
    """Some file systems, such as WebDAV, give every file the number 0."""
    return (status.st_dev, status.st_ino) if status.st_ino else real(folder)
