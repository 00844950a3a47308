"""Sidecars: `a.xmp`, `a.jpg.xmp` and Takeout's `a.jpg.json` speak for `a.jpg`, and a container for its members."""

import os
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from .. import storage
from ..catalogue import Catalogue, File
from ..catalogue.fields import HASHED_FIELDS
from ..catalogue.files import READER_VERSION
from ..images.metadata import UTC_DATE, local_date, takeout_fields, xmp_fields
from ..metadata.companions import is_xmp_name, sidecar_keys
from .member_fields import Given, MemberFields

_MAX_BYTES, _MAX_JSON_BYTES = 2**24, 2**16
_PAGE = 4096


def with_companions(paths: Iterable[str]) -> set[str]:
    """These paths, and the pictures and sidecars beside them that may belong to them."""
    found, stems = set(paths), defaultdict[str, set[str]](set)
    for path in found:
        stems[os.path.dirname(path)].update(sidecar_keys(os.path.basename(path)))
    for folder, wanted in stems.items():
        with suppress(OSError):
            for entry in storage.scan(folder):
                if not wanted.isdisjoint(sidecar_keys(entry.name)) and entry.is_file():
                    found.add(entry.path)
    # A picture's other sidecar may not share a stem with the one that changed.
    return found if found == set(paths) else with_companions(found)


_Sidecar = tuple[str, str]
"""Its path and stamp."""


class Sidecars:
    """The sidecars that a walk found. One is opened only if its stamp has changed."""

    def __init__(self, catalogue: Catalogue, members: MemberFields) -> None:
        self._catalogue, self._members = catalogue, members
        self._by_folder: dict[str, dict[str, list[_Sidecar]]] = {}

    def add(self, path: str, stamp: str) -> None:
        folder, _, name = path.rpartition(os.sep)
        self._by_folder.setdefault(folder, {}).setdefault(sidecar_keys(name)[0], []).append((path, stamp))

    def _of(self, picture: str) -> list[_Sidecar]:
        folder, _, name = picture.rpartition(os.sep)
        found: list[_Sidecar] = []
        if beside := self._by_folder.get(folder):
            for key in sidecar_keys(name):
                alike = beside.get(key, [])
                if len(alike) > 1:  # Where letter case counts, A.xmp is for A.jpg, and a.xmp for a.jpg.
                    exact = [each for each in alike if picture.startswith(each[0].rpartition(".")[0])]
                    alike = sorted(exact or alike)
                found += alike
        return found

    def update(self, ids: np.ndarray, ready: Callable[[str], bool], rewritten: Container[int]) -> list[File]:
        """Store the fields of these files' sidecars; returns the files whose sidecars changed."""
        catalogue, changed = self._catalogue, []
        if not (self._by_folder or self._members):
            ids = np.array(list(catalogue.fields.sidecar_stamps(ids)), np.int64)
        for start in range(0, len(ids), _PAGE):
            page, due = ids[start : start + _PAGE], []
            recorded = catalogue.fields.sidecar_stamps(page)
            pictures = catalogue.files.paths(page)
            in_containers = self._members.of([picture for _, picture in pictures])
            for file, picture in pictures:
                sidecars, given = dict(self._of(picture)), in_containers.get(picture, Given("", {}))
                stamps = [f"{each} read by {READER_VERSION}" for each in sidecars.values()]
                stamp = ", ".join(filter(None, [*stamps, given.stamp])) or None
                if (stamp != recorded.get(file) or (stamp and file in rewritten)) and all(
                    map(ready, sidecars)
                ):
                    due.append((file, stamp, list(sidecars), given.fields))
            paths = list(dict.fromkeys(path for _, _, sidecars, _ in due for path in sidecars))
            read, rows = dict(zip(paths, storage.read_each(_read, paths), strict=True)), []
            for file, stamp, own, given_fields in due:
                found = [fields for path in own if (fields := read[path]) is not None]
                if len(found) == len(own):  # Otherwise what is on record stays, and the next run tries again.
                    rows.append((file, stamp, self._merged(file, [*found, given_fields])))
            if rows:
                with catalogue.database.writing():
                    catalogue.fields.set_sidecars(rows)
                changed += catalogue.files.by_ids(file for file, _, _ in rows)
        self._members.name_faults()
        return changed

    def _merged(self, file: int, sources: list[dict[str, Any]]) -> dict[str, Any]:
        fields = {name: value for source in sources for name, value in source.items()}
        if fields.keys().isdisjoint([UTC_DATE, *HASHED_FIELDS]):
            return fields
        own = self._catalogue.files.own_metadata(self._catalogue.files.by_ids([file])[0].content)
        if utc := fields.pop(UTC_DATE, None):
            fields.setdefault("date", local_date(utc, own.get("date")))
        # A scan's identifiers are kept only as hashes, so a column of the same name must not show them.
        return {name: value for name, value in fields.items() if not (name in HASHED_FIELDS and name in own)}


def _read(sidecar: str) -> dict[str, Any] | None:
    with suppress(OSError):
        if is_xmp_name(sidecar):
            return xmp_fields(storage.read_head(sidecar, _MAX_BYTES)[0])
        return takeout_fields(storage.read_head(sidecar, _MAX_JSON_BYTES)[0]) or {}
    return None
