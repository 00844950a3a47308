"""Finding the files beneath the indexed folders."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..disk import is_within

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


@dataclass
class Walk:
    """Iterating yields (path, status) for each regular file, once, however links loop."""

    roots: Mapping[str, list[str]]
    """Each folder with its exclusion patterns, which also hold in any root beneath it."""
    avoid: str
    """The index's own folder."""
    indexed: Sequence[str] = ()
    """All folders of the index, walked now or not."""
    failures: dict[str, str] = field(default_factory=dict)
    """Paths that could not be examined, with the reason."""
    mounts: list[str] = field(default_factory=list)
    """Folders behind a link, or on another device than their parent; each may be unplugged by itself."""

    def __post_init__(self) -> None:
        self._rules = [(root, _compile(root, patterns)) for root, patterns in self.roots.items() if patterns]

    def excluded(self, path: str) -> bool:
        """Whether a pattern names `path` or a folder above it."""
        return any(
            is_within(path, root) and rule.fullmatch(path[len(root) :].replace(os.sep, "/").strip("/"))
            for root, rule in self._rules
        )

    def __iter__(self) -> Iterator[tuple[str, os.stat_result]]:
        visited = {_identity(os.stat(self.avoid))}
        ahead: list[tuple[str, int | None]] = [(root, None) for root in sorted(self.roots, reverse=True)]
        while ahead:
            folder, parent_device = ahead.pop()
            try:
                status = os.stat(folder)
                if _identity(status) in visited or self.excluded(folder):
                    continue
                visited.add(_identity(status))
                if parent_device is not None and (parent_device != status.st_dev or os.path.islink(folder)):
                    self.mounts.append(folder)
                below = []
                for path, status_below in self._entries(folder):
                    if stat.S_ISDIR(status_below.st_mode):
                        below.append((path, status.st_dev))
                    elif stat.S_ISREG(status_below.st_mode):
                        yield path, status_below
                ahead += sorted(below, reverse=True)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                self.failures[folder] = f"the folder cannot be read: {error.strerror}"

    def _entries(self, folder: str) -> Iterator[tuple[str, os.stat_result]]:
        with os.scandir(folder) as entries:
            for entry in entries:
                if is_hidden(entry.name) or (self._rules and self.excluded(entry.path)):
                    continue
                if entry.is_symlink() and self._reached_anyway(entry.path):
                    continue
                try:
                    yield entry.path, entry.stat()
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self.failures[entry.path] = f"it cannot be examined: {error.strerror}"

    def _reached_anyway(self, link: str) -> bool:
        """A link into a root would list its files twice; one to a folder above a root is a loop."""
        target = os.path.realpath(link)
        return any(
            is_within(root, target)
            or (is_within(target, root) and not any(map(is_hidden, target[len(root) :].split(os.sep))))
            for root in self.indexed
        )


def is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LEFT_OUT


def is_unplugged(folder: str) -> bool:
    """Whether `folder` is gone, empty or unreadable, as the mount point of an absent drive is."""
    try:
        with os.scandir(folder) as entries:
            return all(is_hidden(entry.name) for entry in entries)
    except OSError:
        return True


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _compile(root: str, patterns: Iterable[str]) -> re.Pattern[str]:
    """Matches a relative path if any run of its parts matches a pattern, in any letter case."""
    globs = [pattern.removeprefix(os.path.join(root, "")).replace(os.sep, "/") for pattern in patterns]
    globs = [glob.removeprefix("./").removeprefix("**/").strip("/") for glob in globs]
    forms = [f"{before}{glob}{after}" for glob in globs for before in ("", "*/") for after in ("", "/*")]
    return re.compile("(?=.)(?:" + "|".join(map(fnmatch.translate, forms)) + ")", re.IGNORECASE | re.DOTALL)
