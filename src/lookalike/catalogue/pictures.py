"""The bytes of keyed pictures: a file for each content, in the index folder.

A file is written before the catalogue names it, and deleted after the catalogue has let go of it. In between, its
name stands in a list, so that the next writer can delete what a kill has left behind.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..disk import replacing
from ..storage.keyed import FOLDER, SCHEME, name_in, place_of
from .database import EACH, Database, listed
from .files import BENEATH, bounds

_NAME = re.compile(r"(?P<digest>[0-9a-f]{32})[.\w]+\n")


class Pictures:
    """Only the holder of the writer's lock may change them."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._list = database.folder / FOLDER / "pending"

    def any(self) -> bool:
        return bool(self._db.value(f"SELECT 1 FROM files WHERE {BENEATH} LIMIT 1", *bounds(SCHEME)))

    def files_up_to(self, most: int) -> int:
        """How many files the index has, keyed or not. Counting stops at `most`."""
        return self._db.value("SELECT count(*) FROM (SELECT 1 FROM files LIMIT ?)", most)

    def _place(self, name: str) -> Path:
        return Path(place_of(self._db.folder, name))

    def _note(self, names: Iterable[str]) -> None:
        if text := "".join(f"\n{name}\n" for name in names):
            _make_folder(self._list.parent)
            with open(self._list, "a", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(text)

    def write(self, name: str, data: bytes) -> None:
        """Put a picture on the disk for good. Its name is its digest in hex, with an extension."""
        self._note([name])
        place = self._place(name)
        if place.exists() and place.read_bytes() == data:
            return
        _make_folder(place.parent)
        with replacing(place) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _sync(place.parent)

    def read(self, name: str) -> bytes:
        return self._place(name).read_bytes()

    def release(self, files: np.ndarray) -> None:
        """Before these files are dropped: have `settle` look at the bytes of those that are keyed."""
        sql = f"SELECT stamp FROM files WHERE id IN {EACH} AND +{BENEATH}"
        self._note(name_in(stamp) for (stamp,) in self._db.query(sql, listed(files), *bounds(SCHEME)))

    def settle_arrivals(self, files: Iterable[int]) -> None:
        """No run is to take these keyed files for others that were moved."""
        self._db.query(f"DELETE FROM arrivals WHERE file IN {EACH}", listed(files))

    def settle(self) -> None:
        """At the end of a write: delete the listed files that no key has."""
        if not self._list.exists():
            return
        sql = f"""SELECT stamp FROM contents CROSS JOIN files ON content = contents.id
            WHERE digest = ? AND +{BENEATH} LIMIT 1"""
        is_settled = True
        with open(self._list) as lines:
            # A full disk may have cut a line short.
            for found in filter(None, map(_NAME.fullmatch, lines)):
                if not self._db.value(sql, bytes.fromhex(found["digest"]), *bounds(SCHEME)):
                    place = self._place(found[0].strip())
                    try:
                        for file in (place, *place.parent.glob(".*.part")):
                            file.unlink(missing_ok=True)
                    except PermissionError:  # Windows refuses while a search reads it.
                        is_settled = False
        if is_settled:
            self._list.unlink()


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        folder.mkdir(mode=0o700, exist_ok=True)
        _sync(folder.parent)


def _sync(folder: Path) -> None:
    """Make its new names last through a loss of power. Windows can neither open a folder, nor needs to."""
    if os.name != "nt":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
