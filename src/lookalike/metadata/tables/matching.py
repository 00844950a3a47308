"""Which indexed files a cell names: by their path, their folder's, or a DICOM identifier."""

import functools
import os
from collections import defaultdict
from collections.abc import Collection, Container, Iterable

from ... import storage
from ...catalogue import Catalogue
from ...catalogue.fields import HASHED_FIELDS
from ...catalogue.files import State
from ...disk import is_within
from ...images import hash_identifier, is_raw_name
from ..companions import is_clip_name, is_clip_of, shot_name
from ..paths import PathFinder, folders_above, slashed

Target = frozenset[int]
"""The ids of the files that one row describes."""
Matches = dict[str, list[Target]]
"""For each value that names anything, what it could mean; more than one meaning is ambiguous."""

_LONGEST_UID, _LONGEST_ACCESSION = 64, 16


class Matcher:
    def __init__(self, catalogue: Catalogue, table_folder: str, without: Container[int] = ()) -> None:
        self._catalogue, self.folder = catalogue, table_folder
        self.files = [(file.id, file.path) for file in catalogue.files.every() if file.id not in without]
        """The id and path of each. A file's place is its position here."""
        self._roots, self._resolve = list(catalogue.files.roots()), functools.cache(storage.resolve)
        roots = set(map(slashed, self._roots))
        by_folder, beneath = defaultdict(list), defaultdict[str, list[int]](list)
        for file, path in self.files:
            by_folder[os.path.dirname(path)].append(file)
        for folder, files in by_folder.items():
            lineage = [slashed(folder), *folders_above(slashed(folder))]
            while len(lineage) > 1 and lineage[-1] not in roots:
                lineage.pop()
            for each in lineage:
                beneath[each] += files
        self._folders = list(map(frozenset, beneath.values()))
        self._folder_finder = PathFinder(beneath, table_folder, roots, stems=False)
        self._file_finder = PathFinder((path for _, path in self.files), table_folder, roots)
        self._keyed, self._identify = catalogue.fields.keyed, functools.cache(self._carriers)
        columns = {name: catalogue.fields.own_column(name) for name in HASHED_FIELDS}
        self.identifying = [name for name, column in columns.items() if column.values]
        carriers = defaultdict(list)
        for column in columns.values():
            for file in (column.codes >= 0).nonzero()[0].tolist():
                carriers[column.of(file)].append(file)
        self._identifiers = {identifier: frozenset(files) for identifier, files in carriers.items()}

    def kinds(self, values: Collection[str]) -> dict[str, Matches]:
        """The matches if the values are taken as folders, identifiers or files."""
        folders, files = self._folder_finder.find(values), self._file_finder.find(values)
        return {
            "folder": {value: [self._folders[place] for place in folders[value]] for value in folders},
            "identifier": self.identified(values),
            "file": {value: self.shots(places) for value, places in files.items()},
        }

    def candidates(self, names: Collection[str]) -> dict[str, list[int]]:
        """For each file name, the places of all that it could mean, whichever folders were indexed."""
        found = PathFinder((path for _, path in self.files), self.folder).find(names)
        return found | self._file_finder.find(name for name in names if name not in found)

    def beneath(self, folder: str) -> dict[int, str]:
        """By id, the path of each file in that folder. Where it is a link, the paths go through it."""
        found: dict[int, str] = {}
        for top in {folder, storage.resolve(folder)}:
            paths = self._catalogue.files.paths(self._catalogue.files.ids_within(top, State.SHOWN))
            found |= {file: folder + path[len(top) :] for file, path in paths if path in self._ids}
        return found

    def file_at(self, path: str) -> int | None:
        folder, name = os.path.split(path)
        return self._ids.get(path) or self._ids.get(os.path.join(self._resolve(folder), name))

    @functools.cached_property
    def _ids(self) -> dict[str, int]:
        return {path: file for file, path in self.files}

    def is_indexed_place(self, path: str) -> bool:
        return is_within(path, *self._roots)

    def sizes(self, files: Iterable[int]) -> dict[int, tuple[int, int]]:
        """The width and height of each, upright."""
        widths, heights = map(self._catalogue.fields.own_column, ("width", "height"))
        return {file: (widths.of(file) or 1, heights.of(file) or 1) for file in files}

    def shots(self, places: list[int]) -> list[Target]:
        """What a name may mean: each file by itself, or a still together with its RAW file or its clip."""
        files, paths = zip(*(self.files[place] for place in places), strict=True)
        twins = len(paths) == 2 and shot_name(paths[0]) == shot_name(paths[1])
        if twins and (is_raw_name(paths[0]) != is_raw_name(paths[1]) or self._is_live_photo(files)):
            return [frozenset(files)]
        return [frozenset([file]) for file in files[:2]]  # Two are enough to be ambiguous.

    def _is_live_photo(self, ids: Iterable[int]) -> bool:
        files = self._catalogue.files
        still, clip = sorted(files.by_ids(ids), key=lambda file: is_clip_name(file.path))
        own = (files.own_metadata(each.content) for each in (clip, still))
        return is_clip_name(clip.path) and is_clip_of(*own)

    def identified(self, values: Iterable[str]) -> Matches:
        """The matches of values that are DICOM identifiers, as they are or as results show them."""
        plausible = [value for value in values if self._identifiers and len(value) <= _LONGEST_UID]
        return {value: targets for value in plausible if (targets := self._identify(value))}

    def _carriers(self, value: str) -> list[Target]:
        known = self._identifiers
        if exact := known.get(value.lower()) or known.get(self._keyed(hash_identifier(value))):
            return [exact]
        # A spreadsheet takes an accession number for a number, and drops its leading zeros.
        lengths = range(len(value) + 1, _LONGEST_ACCESSION + 1) if value.isdigit() else []
        padded = (self._keyed(hash_identifier(value.zfill(length))) for length in lengths)
        return [known[each] for each in padded if each in known]
