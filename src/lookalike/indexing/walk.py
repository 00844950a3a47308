"""Finding the files beneath the indexed folders."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import storage
from ..disk import PathLike, is_within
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


class _Pending(NamedTuple):
    """A folder that waits to be listed."""

    folder: str
    target: str
    """The same folder, with links resolved."""
    parent_device: int | None = None
    names: Collection[str] | None = None
    """The only entries to look at."""


@dataclass
class Walk:
    """Iterating yields (path, stamp) for each regular file, once, however links loop."""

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
        return bool(self._exclusions) and self._exclusions.covers(path, storage.resolve(path))

    def reaches(self, path: str) -> bool:
        """Whether a walk of everything would come to `path`, if it exists."""
        visible = any(_is_visible_in(path, root) for root in self.roots)
        return visible and not is_within(path, real(self.avoid)) and not self.excluded(path)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        visited = {storage.stat(self.avoid).id or real(self.avoid)}
        stack = sorted(self._starts(), key=lambda pending: pending.folder, reverse=True)
        while stack:
            pending = stack.pop()
            folder = pending.folder
            try:
                status = storage.stat(folder)
                identity = status.id or real(folder)
                if identity in visited or self._exclusions.covers(folder, pending.target):
                    continue
                visited.add(identity)
                if pending.parent_device is not None and (
                    pending.parent_device != status.device or storage.is_link(folder)
                ):
                    self.mounts.append(folder)
                subfolders: dict[str, str] = {}
                yield from self._files(pending, subfolders)
                stack += (_Pending(*each, status.device) for each in sorted(subfolders.items(), reverse=True))
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.failures[folder] = f"the folder cannot be read: {error.strerror}"

    def _starts(self) -> Iterator[_Pending]:
        names = defaultdict(set)
        for path in self.roots if self.only is None else self.only:
            if path in self.roots:
                yield _Pending(path, storage.resolve(path))
            else:
                names[os.path.dirname(path)].add(os.path.basename(path))
        for folder in names:
            yield _Pending(folder, storage.resolve(folder), names=names[folder])

    def _files(self, pending: _Pending, subfolders: dict[str, str]) -> Iterator[tuple[str, str]]:
        """(path, stamp) for one folder's files. Its folders are added to `subfolders`, with their targets."""
        folder, names = pending.folder, pending.names
        behind_a_link, excluding = pending.target != folder, bool(self._exclusions)
        for entry in storage.scan(folder):
            if names is not None and entry.name not in names:
                continue
            path = target = entry.path
            if is_link := entry.is_link():
                target = real(path)
            elif behind_a_link:
                target = rebased(path, folder, pending.target)
            if excluding and self._exclusions.covers(path, target):
                if self.on_excluded:
                    self.on_excluded(path, target)
                continue
            if is_hidden(entry.name) or (is_link and self._reached_anyway(target)):
                continue
            try:
                if entry.is_file():
                    yield path, entry.stamp()
                elif entry.is_dir():
                    subfolders[path] = target
            except FileNotFoundError:
                continue
            except OSError as error:
                self.failures[path] = f"it cannot be examined: {error.strerror}"

    def _reached_anyway(self, target: str) -> bool:
        """A link into a root would list its files twice; one to a folder above a root is a loop."""
        return any(is_within(root, target) or _is_visible_in(target, root) for root in self.indexed)


def files_beneath(folder: str, index: PathLike) -> tuple[list[str], dict[str, str]]:
    """The sorted paths of the files in a folder that need not be indexed, and the walk's failures."""
    walk = Walk({folder: []}, os.fspath(index))
    return sorted(path for path, _ in walk), walk.failures


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LEFT_OUT


def is_unplugged(folder: str) -> bool:
    """Whether `folder` is gone, empty or unreadable, as the mount point of an absent drive is."""
    try:
        return all(is_hidden(entry.name) for entry in storage.scan(folder))
    except OSError:
        return True


def _is_visible_in(path: str, root: str) -> bool:
    return is_within(path, root) and not any(map(is_hidden, path[len(root) :].split(os.sep)))
