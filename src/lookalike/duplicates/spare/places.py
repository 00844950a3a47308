"""What a file's place says: whether it must stay there, and whether it can be relied on to."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from ...catalogue import Catalogue, lightroom
from ...catalogue.fields import folded
from ...disk import is_within
from ...indexing.names import real
from ...indexing.walk import is_hidden
from ...storage import is_local, resolve
from ..moving.journal import MARKER, Journal

_LIBRARY = re.compile(
    r"\.((migrated)?(photos?|ap)library|lrlibrary|lrdata|lrcat-data|cocatalog|fcpbundle|imovielibrary)/"
    r"|/iphoto library/"
)
_PREVIEWS = re.compile(r"\.lrdata/|library/(.*/)?(derivatives|thumbnails|previews|proxies|caches?)/")
_NOT_LOCAL = "is not in a local folder"
_TRASH = re.compile(r"/(\.trash(es|-\d+)?|trash/files|\$recycle\.bin|recycler|[#@]recycle)/")


class Places:
    """Paths are compared once links are resolved, and in any letter case."""

    def __init__(self, catalogue: Catalogue, keep: Sequence[str] = (), for_moving: bool = True) -> None:
        self._for_moving = for_moving
        self._index, self._roots = catalogue.folder, list(filter(is_local, catalogue.files.roots()))
        self._keep = [folded(real(folder)) for folder in keep]
        self._real_folder, self._marks = cache(resolve), cache(self._find_marks)

    def _real(self, path: str) -> str:
        """A file that is a link keeps its own name."""
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)

    def is_kept(self, path: str) -> bool:
        """Whether it is in one of the folders that the user wants kept."""
        return bool(self._keep) and any(
            is_within(folded(each), *self._keep) for each in (path, self._real(path))
        )

    def instability(self, path: str) -> str | None:
        """Why no copy may be given up for this file; None if one may."""
        if not is_local(path):
            return _NOT_LOCAL if self._for_moving and not self.is_kept(path) else None
        place = self._real(path)
        if os.path.islink(path):
            return "is a link"
        if _TRASH.search(_slashed(place)):
            return "is in a trash"
        if MARKER in self._marks(os.path.dirname(place)) or is_within(folded(place), *self._moved_to):
            return "is in a folder that copies were moved to"
        if _LIBRARY.search(_slashed(place)) and _PREVIEWS.search(_slashed(place)):
            return "is an application's preview"
        return None

    def pin(self, path: str) -> str | None:
        """Why this file never moves, even if the user chooses it; None if it may."""
        if not is_local(path):
            return _NOT_LOCAL
        place = self._real(path)
        if self.is_kept(path):
            return "is in a folder to keep"
        if os.path.islink(path) or _TRASH.search(_slashed(place)):
            return self.instability(path)
        if _LIBRARY.search(_slashed(place)) or ".lrcat" in self._marks(os.path.dirname(place)):
            return "is in an application's library"
        return self._referred_to.get(folded(place))

    def _find_marks(self, folder: str) -> frozenset[str]:
        """Which of our marker and a Lightroom catalogue lie in this folder or above it."""
        parent, names = os.path.dirname(folder), list[str]()
        with suppress(OSError):
            names = os.listdir(folder)
        own = {".lrcat" if name.lower().endswith(".lrcat") else name for name in names} & {MARKER, ".lrcat"}
        return frozenset(own) | (self._marks(parent) if parent != folder else frozenset())

    @cached_property
    def _moved_to(self) -> set[str]:
        journals = Journal.newest_first(self._index)
        folders = {entry.folder for journal in journals for entry in journal.entries()}
        return {folded(folder) for folder in folders if folder}

    @cached_property
    def _referred_to(self) -> dict[str, str]:
        """The files that links and Lightroom's catalogues in the indexed folders lead to, each with the reason."""
        found, seen, ahead = {}, set[str](), list(map(self._real_folder, self._roots))
        catalogues = list(map(str, Path.home().glob("Pictures/Lightroom/*.lrcat")))
        while ahead:
            if (folder := ahead.pop()) in seen:
                continue
            seen.add(folder)
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        found[folded(os.path.realpath(entry.path))] = f"the link {entry.path} points to it"
                    elif entry.is_dir():
                        ahead += [] if is_hidden(entry.name) else [entry.path]
                    elif entry.name.lower().endswith(".lrcat"):
                        catalogues.append(entry.path)
        for catalogue in catalogues:
            reason = f"is in Lightroom's catalogue {os.path.basename(catalogue)}"
            found |= dict.fromkeys(map(folded, lightroom.files_in(catalogue)), reason)
        return found


def _slashed(path: str) -> str:
    return path.lower().replace(os.sep, "/")
