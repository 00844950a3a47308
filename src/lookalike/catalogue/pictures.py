"""The bytes of keyed pictures: a file for each content, in the index folder.

A file is written before the catalogue names it, and deleted after the catalogue has let go of it. In between, its
name stands in a list, so that the next writer can delete what a kill has left behind.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ..disk import replacing
from ..storage.keyed import SCHEME, name_in, place_of
from .database import EACH, Database, listed
from .files import BENEATH, bounds


class Pictures:
    """Only for the holder of the writer's lock."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._list = database.folder / "pictures" / "pending"

    def _place(self, name: str) -> Path:
        return Path(place_of(self._db.folder, name))

    def _note(self, names: Iterable[str]) -> None:
        if text := "".join(f"\n{name}\n" for name in names):
            _make_folder(self._list.parent)
            with open(self._list, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)

    def write(self, pictures: Mapping[str, bytes]) -> None:
        """Put these on the disk for good. A name is the content's digest in hex, with an extension."""
        self._note(pictures)
        for name, data in pictures.items():
            _make_folder((place := self._place(name)).parent)
            with replacing(place) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        for folder in {self._place(name).parent for name in pictures}:
            _sync(folder)

    def release(self, files: np.ndarray) -> None:
        """Before these files are dropped: have `settle` look at the bytes of those that are keyed."""
        sql = f"SELECT stamp FROM files WHERE id IN {EACH} AND +{BENEATH}"
        self._note(name_in(stamp) for (stamp,) in self._db.query(sql, listed(files), *bounds(SCHEME)))

    def settle_arrivals(self, files: Iterable[int]) -> None:
        """No run is to take these keyed files for others that were moved."""
        self._db.query(f"DELETE FROM arrivals WHERE file IN {EACH}", listed(files))

    def settle(self) -> None:
        """Between transactions: delete the listed files that no key has."""
        if not self._list.exists():
            return
        sql = f"""SELECT stamp FROM contents CROSS JOIN files ON content = contents.id
            WHERE digest = ? AND +{BENEATH} LIMIT 1"""
        for name in set(self._list.read_text().split()):
            digest = name.partition(".")[0]
            if len(digest) != 32:  # A full disk cut the list short.
                continue
            if not self._db.value(sql, bytes.fromhex(digest), *bounds(SCHEME)):
                place = self._place(name)
                for file in (place, *place.parent.glob(".*.part")):
                    file.unlink(missing_ok=True)
        self._list.unlink()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    """Make its new names last through a loss of power. Windows can neither open a folder, nor needs to."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
