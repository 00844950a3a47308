"""Finding the files beneath the indexed folders, and in their containers."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import storage
from ..disk import PathLike, is_within
from ..storage import Container, Entry, Listing
from ..storage.base import FOLDER
from .exclusions import Exclusions
from .member_fields import is_fields_name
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
_NESTED = "a container inside a container is not read"


class _Pending(NamedTuple):
    """A folder that waits to be listed."""

    folder: str
    target: str
    """The same folder, with links resolved."""
    parent_device: int | None = None
    names: Collection[str] | None = None
    """The only entries to look at."""
    scans: Iterator[Iterator[Entry]] | None = None
    """On a server: the listings of this folder and its later siblings, which are asked for together."""


def _in_order(subfolders: dict[str, str], device: int) -> list[_Pending]:
    folders = sorted(subfolders)
    remote = [each for each in folders if storage.is_remote(each) and not storage.is_container_name(each)]
    scans = dict.fromkeys(remote, storage.scan_each(remote))
    return [_Pending(each, subfolders[each], device, scans=scans.get(each)) for each in folders]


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
    archives: Collection[str] = ()
    """The folders whose containers are entered."""
    list_container: Callable[[Container, str, Collection[str] | None], Listing] = lambda each, *_: each.list()
    """Called with the container, the folder in it, and the only paths that are wanted."""
    singles: Sequence[str] = ()
    """Files to look at besides, without the rest of their folders."""
    takes: Callable[[str], bool] = lambda _: True
    """Whether a file, or a container with all that is in it, is to be looked at."""
    failures: dict[str, str] = field(default_factory=dict)
    """Paths that could not be examined, with the reason."""
    refused: dict[str, str] = field(default_factory=dict)
    """Paths that were examined and cannot be used, with the reason."""
    absent: list[str] = field(default_factory=list)
    """The singles that are not there."""
    passed_over: int = 0
    """The containers that were not entered."""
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
        yield from self._in_folders()
        yield from self._singles()

    def _in_folders(self) -> Iterator[tuple[str, str]]:
        visited: set[Hashable] = {storage.stat(self.avoid).id or real(self.avoid)}
        entered = defaultdict[str, list[str]](list)
        stack = sorted(self._starts(), key=lambda pending: pending.folder, reverse=True)
        while stack:
            pending = stack.pop()
            folder, entries = pending.folder, pending.scans and next(pending.scans)
            try:
                if not entries and isinstance(container := storage.storage_for(folder), Container):
                    if self.takes(container.path) and not is_within(folder, *entered[container.path]):
                        entered[container.path].append(folder)
                        yield from self._members(container, folder)
                    continue
                status = FOLDER if entries else storage.stat(folder)
                identity = status.id or real(folder)
                if identity in visited or self._exclusions.covers(folder, pending.target):
                    continue
                visited.add(identity)
                if pending.parent_device is not None and (
                    pending.parent_device != status.device or storage.is_link(folder)
                ):
                    self.mounts.append(folder)
                subfolders: dict[str, str] = {}
                yield from self._files(pending, entries or storage.scan(folder), subfolders)
                stack += reversed(_in_order(subfolders, status.device))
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

    def _files(
        self, pending: _Pending, entries: Iterator[Entry], subfolders: dict[str, str]
    ) -> Iterator[tuple[str, str]]:
        """(path, stamp) for one folder's files. Its folders are added to `subfolders`, with their targets."""
        folder, names = pending.folder, pending.names
        behind_a_link, excluding = pending.target != folder, bool(self._exclusions)
        for entry in entries:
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
                if not entry.is_file():
                    if entry.is_dir():
                        subfolders[path] = target
                elif not storage.is_container_name(entry.name):
                    if self.takes(path):
                        yield path, entry.stamp()
                elif path in self.roots or is_within(path, *self.archives):
                    subfolders[path] = target
                else:
                    self.passed_over += path not in self.indexed
            except FileNotFoundError:
                continue
            except OSError as error:
                self.failures[path] = f"it cannot be examined: {error.strerror}"

    def _members(
        self, container: Container, folder: str, only: Collection[str] | None = None
    ) -> Iterator[tuple[str, str]]:
        """As they lie in the container. Those that only give fields are left out."""
        listing, excluding = self.list_container(container, folder, only), bool(self._exclusions)

        def is_wanted(path: str) -> bool:
            if excluding and self._exclusions.covers(path):
                if self.on_excluded:
                    self.on_excluded(path, path)
                return False
            return _is_visible_in(path, folder) if only is None else path in only

        for path, reason in listing.faults.items():
            if path == container.path or os.pardir in path.split(os.sep) or is_wanted(path):
                self.refused[path] = reason
        for path, stamp in listing.stamps.items():
            if not is_fields_name(path) and is_wanted(path):
                if storage.is_container_name(path):
                    self.refused[path] = _NESTED
                else:
                    yield storage.located(path, stamp), stamp
        if only and listing.stamps:
            self.absent += [
                path for path in only if path not in listing.stamps and path not in listing.faults
            ]

    def _singles(self) -> Iterator[tuple[str, str]]:
        members = defaultdict[str, set[str]](set)
        storage.look_ahead(self.singles)
        for path in self.singles:
            with self._examining(path):
                if isinstance(container := storage.storage_for(path), Container):
                    if self.takes(container.path):
                        members[container.path].add(path)
                elif self.takes(path) and (status := storage.stat(path)).is_file:
                    yield path, status.stamp
        for path, only in members.items():
            with self._examining(os.path.join(path, "")):
                if isinstance(container := storage.storage_for(path), Container):
                    yield from self._members(container, path, only)

    @contextmanager
    def _examining(self, single: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError, ValueError):
            self.absent.append(single)
        except OSError as error:
            self.failures[os.path.dirname(single)] = f"the folder cannot be read: {error.strerror}"

    def _reached_anyway(self, target: str) -> bool:
        """A link into a root would list its files twice; one to a folder above a root is a loop."""
        return any(is_within(root, target) or _is_visible_in(target, root) for root in self.indexed)


def files_beneath(folder: str, index: PathLike) -> tuple[list[str], dict[str, str]]:
    """The sorted paths of the files in a folder that need not be indexed, and the walk's failures."""
    walk = Walk({folder: []}, os.fspath(index))
    return sorted(path for path, _ in walk), walk.failures | walk.refused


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
