"""Sidecars: `a.xmp` and `a.jpg.xmp` speak for `a.jpg`, in any letter case, and a container for its members."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .. import storage
from ..catalogue import Catalogue, File
from ..catalogue.fields import HASHED_FIELDS
from ..images import xmp_fields
from ..metadata.companions import xmp_stems
from .member_fields import Given, MemberFields

_MAX_BYTES = 2**24
_PAGE = 4096


def with_companions(paths: Iterable[str]) -> set[str]:
    """These paths, and the pictures and sidecars beside them that may belong to them."""
    found, stems = set(paths), defaultdict[str, set[str]](set)
    for path in found:
        stems[os.path.dirname(path)].update(xmp_stems(os.path.basename(path)))
    for folder, wanted in stems.items():
        with suppress(OSError):
            for entry in storage.scan(folder):
                if not wanted.isdisjoint(xmp_stems(entry.name)) and entry.is_file():
                    found.add(entry.path)
    # A picture's other sidecar may not share a stem with the one that changed.
    return found if found == set(paths) else with_companions(found)


_Sidecar = tuple[str, str]
"""Its path and stamp."""


class Sidecars:
    """The XMP sidecars that a walk found. One is opened only if its stamp has changed."""

    def __init__(self, catalogue: Catalogue, members: MemberFields) -> None:
        self._catalogue, self._members = catalogue, members
        self._by_folder: dict[str, dict[str, list[_Sidecar]]] = {}

    def add(self, path: str, stamp: str) -> None:
        folder, _, name = path.rpartition(os.sep)
        self._by_folder.setdefault(folder, {}).setdefault(xmp_stems(name)[0], []).append((path, stamp))

    def _of(self, picture: str) -> list[_Sidecar]:
        folder, _, name = picture.rpartition(os.sep)
        found: list[_Sidecar] = []
        if beside := self._by_folder.get(folder):
            for stem in xmp_stems(name):
                alike = beside.get(stem, [])
                if len(alike) > 1:  # Where letter case counts, A.xmp is for A.jpg, and a.xmp for a.jpg.
                    exact = [each for each in alike if picture.startswith(each[0].rpartition(".")[0])]
                    alike = sorted(exact or alike)
                found += alike
        return found

    def update(self, ids: np.ndarray, ready: Callable[[str], bool]) -> list[File]:
        """Store the fields of these files' sidecars; returns the files whose sidecars changed."""
        catalogue, changed = self._catalogue, []
        if not (self._by_folder or self._members):
            ids = np.array(list(catalogue.fields.sidecar_stamps(ids)), np.int64)
        for start in range(0, len(ids), _PAGE):
            page, rows = ids[start : start + _PAGE], []
            recorded = catalogue.fields.sidecar_stamps(page)
            pictures = catalogue.files.paths(page)
            in_containers = self._members.of([picture for _, picture in pictures])
            for file, picture in pictures:
                sidecars, given = dict(self._of(picture)), in_containers.get(picture, Given("", {}))
                stamp = ", ".join(filter(None, [*sidecars.values(), given.stamp])) or None
                if stamp != recorded.get(file) and all(map(ready, sidecars)):
                    with suppress(OSError):  # What is on record stays, and the next run tries again.
                        rows.append(
                            (file, stamp, _read(sidecars) | self._without_identifiers(file, given.fields))
                        )
            if rows:
                with catalogue.database.writing():
                    catalogue.fields.set_sidecars(rows)
                changed += catalogue.files.by_ids(file for file, _, _ in rows)
        self._members.name_faults()
        return changed

    def _without_identifiers(self, file: int, fields: dict[str, Any]) -> dict[str, Any]:
        """A scan's own are kept only as hashes, so a column of the same name must not show them."""
        if fields.keys().isdisjoint(HASHED_FIELDS):
            return fields
        own = self._catalogue.files.own_metadata(self._catalogue.files.by_ids([file])[0].content)
        return {name: value for name, value in fields.items() if not (name in HASHED_FIELDS and name in own)}


def _read(sidecars: Iterable[str]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for sidecar in sidecars:
        fields |= xmp_fields(storage.read_head(sidecar, _MAX_BYTES)[0])
    return fields
