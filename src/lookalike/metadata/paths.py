"""Which indexed path a name that a user wrote stands for, in a table, a TREC file or a Parquet file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from .. import storage
from ..catalogue.fields import folded

_MAX_PARTS = 200  # Work grows with their square, and no real path has so many.
_ABSOLUTE = re.compile(r"/|~|\.\./|\w+:/")


def slashed(path: str) -> str:
    """One spelling for the paths of every system, so that nothing here depends on drives or separators."""
    return posixpath.normpath(path.replace("\\", "/"))


def folders_above(path: str) -> Iterator[str]:
    """Of a slashed path, the nearest first."""
    while (parent := posixpath.dirname(path)) not in (path, ""):
        yield parent
        path = parent


class PathFinder:
    """Finds paths by name, ignoring letter case, Unicode normal form and the direction of slashes.

    The first of these readings that fits decides: a path from `base`; a path from one of the `roots`; the
    last parts of a path; a path on another machine that ends in a whole path below a root.
    A name may lack its extension if `stems` is true.
    """

    def __init__(
        self, paths: Iterable[str], base: str, roots: Iterable[str] = (), stems: bool = True
    ) -> None:
        self._paths, self._base, self._stems = list(map(slashed, paths)), slashed(base), stems
        every_root = set(map(slashed, roots))
        self._roots = sorted(root for root in every_root if every_root.isdisjoint(folders_above(root)))
        self._by_ending: dict[int, dict[str, list[int]]] = {}

    def find(self, names: Iterable[str]) -> dict[str, list[int]]:
        """For each name that fits, the places of its paths. A name with several is ambiguous."""
        paths = {name: slashed(name) for name in names}
        paths = {
            name: path
            for name, path in paths.items()
            if self._ending_in(posixpath.basename(path)) and path.count("/") < _MAX_PARTS
        }
        mentioned = {folded(folder) for path in paths.values() for folder in folders_above(path)}
        found = {}
        for name, path in paths.items():
            places = (
                self._beneath([self._base], path)
                or self._beneath(self._roots, path)
                or self._ending_in(path)
                or self._through_links(path)
                or self._from_elsewhere(path, mentioned)
            )
            if places:
                found[name] = self._closest(places, path) if len(places) > 1 else places
        return found

    def _spellings(self, path: str) -> tuple[str, ...]:
        stem, extension = posixpath.splitext(path)
        # DICOM files are often named by a dotted UID, whose last number is no extension.
        return (path, stem) if self._stems and extension and not extension[1:].isdigit() else (path,)

    @cached_property
    def _by_path(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, path in enumerate(self._paths):
            for spelling in self._spellings(folded(path)):
                places[spelling].append(place)
        return places

    def _ending_in(self, ending: str) -> list[int]:
        length = ending.count("/") + 1
        if length not in self._by_ending:
            by_ending: dict[str, list[int]] = defaultdict(list)
            for path, places in self._by_path.items():
                by_ending["/".join(path.split("/")[-length:])] += places
            self._by_ending[length] = by_ending
        return self._by_ending[length].get(folded(ending), [])

    def _beneath(self, folders: Sequence[str], path: str) -> list[int]:
        wholes = {folded(_joined(folder, path)) for folder in folders}
        return sorted(place for whole in wholes for place in self._by_path.get(whole, []))

    def _through_links(self, path: str) -> list[int]:
        """Only the folder is resolved, since a linked file is indexed under its own name."""
        folder, name = posixpath.split(_joined(self._base, path))
        if not storage.is_dir(folder):
            return []
        return self._beneath([slashed(storage.resolve(folder))], name)

    def _from_elsewhere(self, path: str, mentioned: set[str]) -> list[int]:
        parts, local = path.split("/"), _joined(self._base, path)
        for cut in range(1, len(parts) + 1):
            former, rest = "/".join(parts[:cut]), "/".join(parts[cut:])
            renamed = {
                root: _joined(posixpath.dirname(former), posixpath.basename(root)) for root in self._roots
            }
            roots = [root for root in renamed if folded(renamed[root]) == folded(former)]
            if not roots and rest and ("/" in rest or _ABSOLUTE.match(path)):
                # Where the names go through out/photos as well, out/case9 is not what we call photos.
                roots = [root for root in renamed if folded(renamed[root]) not in mentioned]
            if places := self._beneath(roots, rest):
                if storage.exists(local):
                    return [place for place in places if _is_copy(local, self._paths[place])]
                return places
        return []

    def _closest(self, places: list[int], path: str) -> list[int]:
        """A whole name beats a stem, and the exact spelling beats another."""
        ending = "/" + path.lstrip("/")
        places = [place for place in places if folded(self._paths[place]).endswith(folded(ending))] or places
        exact = [
            place
            for place in places
            if any(f"/{each}".endswith(ending) for each in self._spellings(self._paths[place]))
        ]
        return exact or places


def _joined(folder: str, path: str) -> str:
    return path if path[1:3] == ":/" else posixpath.normpath(posixpath.join(folder, path))


def _is_copy(first: str, second: str) -> bool:
    """Equal sizes and times are trusted, to spare reading every picture that a table names."""
    try:
        stamps = storage.stat(first).stamp, storage.stat(second).stamp
        return storage.same_size_and_time(*stamps) or storage.same_bytes(first, second)
    except OSError:
        return False
