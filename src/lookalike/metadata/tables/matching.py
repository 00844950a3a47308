"""Which indexed files a cell names: by their path, their folder's, or a DICOM identifier."""

import filecmp
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

from ...catalogue import Catalogue
from ...catalogue.fields import HASHED_FIELDS, folded
from ...images import hash_identifier, is_raw_name

Target = frozenset[int]
"""The ids of the files that one row describes."""
Matches = dict[str, list[Target]]
"""For each value that names anything, what it could mean; more than one meaning is ambiguous."""

_LONGEST_UID, _LONGEST_ACCESSION = 64, 16
_ABSOLUTE = re.compile(r"/|~|\.\./|\w+:/")


class Place(NamedTuple):
    path: str
    root: str
    files: Target

    @property
    def depth(self) -> int:
        """How many parts of the path are below the indexed folder."""
        return self.path[len(self.root.rstrip("/")) :].count("/")


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _tail(path: str, length: int) -> str:
    return "/".join(path.split("/")[-length:])


class Places:
    """Files or folders, looked up by the last parts of their paths."""

    def __init__(self, places: Iterable[Place], table_folder: str) -> None:
        self._places = [(folded(place.path), place) for place in places]
        self._table_folder = table_folder
        self._by_length: dict[int, dict[str, list[Place]]] = {}
        self._chosen: dict[tuple[str, bool], list[Place]] = {}

    def _ending_in(self, tail: str) -> list[Place]:
        length = tail.count("/") + 1
        if length not in self._by_length:
            by_tail = self._by_length[length] = defaultdict(list)
            for path, place in self._places:
                by_tail[_tail(path, length)].append(place)
        return self._by_length[length].get(folded(tail), [])

    def _choose(self, tail: str, whole: bool) -> list[Place]:
        """The places that end in `tail`. Of a longer path, it must cover all below the indexed folder."""
        if (tail, whole) not in self._chosen:
            places, length = self._ending_in(tail), tail.count("/") + 1
            if not whole:
                places = [place for place in places if place.depth <= length]
            if len(places) > 1:
                places = [place for place in places if place.depth == length] or places
                places = [place for place in places if _tail(place.path, length) == tail] or places
            self._chosen[tail, whole] = places[:2]  # Two are enough to be ambiguous.
        return self._chosen[tail, whole]

    def match(self, values: Iterable[str]) -> Matches:
        paths = {value: _slashed(value).rstrip("/") for value in values}
        paths = {
            value: posixpath.normpath(path)
            for value, path in paths.items()
            if self._ending_in(path.rpartition("/")[2])
        }
        folders = {posixpath.dirname(path) for path in paths.values()}
        mentioned = {folded(path.rsplit("/", up)[0]) for path in folders for up in range(path.count("/") + 1)}
        found = {value: self._find(path, mentioned) for value, path in paths.items()}
        return {value: [place.files for place in places] for value, places in found.items() if places}

    def _find(self, path: str, mentioned: set[str]) -> list[Place]:
        local = posixpath.normpath(posixpath.join(self._table_folder, path))
        if self._ending_in(local):
            return self._choose(local, whole=True)
        parts, length = path.split("/"), 1
        while length < len(parts) and self._ending_in("/".join(parts[-length - 1 :])):
            length += 1
        places = self._choose("/".join(parts[-length:]), whole=length == len(parts))
        if length == len(parts) or len(places) != 1:
            return places
        # The path begins otherwise than ours: it is from another machine, or it names another file.
        place = places[0]
        if os.path.exists(local):
            return places if _is_copy(local, place.path) else []
        if length == place.depth:
            beside = "/".join([*parts[: -length - 1], posixpath.basename(place.root)])
            if folded(beside) in mentioned or (length == 1 and not _ABSOLUTE.match(path)):
                return []
        return places


def _is_copy(first: str, second: str) -> bool:
    try:
        return os.path.samefile(first, second) or filecmp.cmp(first, second)
    except OSError:
        return False


class Matcher:
    def __init__(self, catalogue: Catalogue, table_folder: str) -> None:
        self._catalogue, self._table_folder = catalogue, _slashed(table_folder)
        self._roots = set(map(_slashed, catalogue.files.roots()))
        self._by_folder: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for file in catalogue.files.every():
            path = _slashed(file.path)
            self._by_folder[path.rpartition("/")[0]].append((path, file.id))

    def kinds(self, values: Collection[str]) -> dict[str, Matches]:
        """The matches if the values are taken as folders, identifiers or files."""
        last_parts = {value: folded(_slashed(value).rstrip("/").rpartition("/")[2]) for value in values}
        paths = [value for value, name in last_parts.items() if name in self._names]
        files = self._files.match(paths) if paths else {}
        if stems := [value for value in paths if value not in files]:
            files |= self._stems.match(stems)
        folders = self._folders.match(paths) if paths else {}
        return {"folder": folders, "identifier": self.identified(values), "file": files}

    def identified(self, values: Iterable[str]) -> Matches:
        known = self._identifiers

        def meanings(value: str) -> list[Target]:
            if (hashed := hash_identifier(value)) in known:
                return [known[hashed]]
            # A spreadsheet takes an accession number for a number, and drops its leading zeros.
            lengths = range(len(value) + 1, _LONGEST_ACCESSION + 1) if value.isdigit() else ()
            hashes = (hash_identifier(value.zfill(length)) for length in lengths)
            return [known[each] for each in hashes if each in known]

        found = {value: meanings(value) for value in values if known and len(value) <= _LONGEST_UID}
        return {value: targets for value, targets in found.items() if targets}

    def _lineage(self, folder: str) -> list[str]:
        """The folder and those above it, up to the outermost indexed one."""
        above = [folder.rsplit("/", up)[0] or "/" for up in range(folder.count("/") + 1)]
        return above[: max((n for n, each in enumerate(above, 1) if each in self._roots), default=1)]

    @cached_property
    def _names(self) -> set[str]:
        """All that a path can end in, by which most columns are quickly ruled out."""
        files = {path.rpartition("/")[2] for files in self._by_folder.values() for path, _ in files}
        folders = {part for folder in self._by_folder for part in folder.split("/")}
        return set(map(folded, files | folders | {name.rpartition(".")[0] for name in files}))

    @cached_property
    def _files(self) -> Places:
        places = []
        for folder, files in self._by_folder.items():
            root = self._lineage(folder)[-1]
            places += [Place(path, root, frozenset([file])) for path, file in files]
        return Places(places, self._table_folder)

    @cached_property
    def _stems(self) -> Places:
        places = []
        for folder, files in self._by_folder.items():
            root, by_stem = self._lineage(folder)[-1], defaultdict(list)
            for path, file in files:
                stem, ending = posixpath.splitext(path)
                if ending and not ending[1:].isdigit():  # DICOM files are often named by a dotted UID.
                    by_stem[stem].append((path, file))
            for stem, alike in by_stem.items():
                one_shot = len(alike) == 2 and sum(is_raw_name(path) for path, _ in alike) == 1
                groups = [[file for _, file in alike]] if one_shot else [[file] for _, file in alike]
                places += [Place(stem, root, frozenset(group)) for group in groups]
        return Places(places, self._table_folder)

    @cached_property
    def _folders(self) -> Places:
        beneath: dict[tuple[str, str], list[int]] = defaultdict(list)
        for folder, files in self._by_folder.items():
            lineage = self._lineage(folder)
            for each in lineage:
                beneath[each, lineage[-1]] += [file for _, file in files]
        return Places((Place(*key, frozenset(files)) for key, files in beneath.items()), self._table_folder)

    @cached_property
    def _identifiers(self) -> dict[str, Target]:
        files = defaultdict(list)
        for name in HASHED_FIELDS:
            column = self._catalogue.fields.own_column(name)
            for file, code in enumerate(column.codes.tolist()):
                if code >= 0:
                    files[column.values[code]].append(file)
        return {hashed: frozenset(ids) for hashed, ids in files.items()}
