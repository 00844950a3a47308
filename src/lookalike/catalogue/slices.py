"""Which frames are slices, and the series that they make."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..images import Slice
from .database import EACH, Database, listed
from .frames import Frames


class Series(NamedTuple):
    """Arrays by frame id."""

    of: np.ndarray
    """A slice's series, named by its lowest frame id; 0 for other frames."""
    ancillary: np.ndarray


class Slices:
    def __init__(self, database: Database) -> None:
        self._db = database

    def series(self) -> Series | None:
        """The index's series; None if it has no slices."""
        return self._db.remember("series", self._series)

    def _series(self) -> Series | None:
        frames, names, flags = self._db.remember_of_frames("slices", self._read)
        if not len(frames):
            return None
        length = Frames(self._db).length()
        series = Series(np.zeros(length, np.int64), np.zeros(length, bool))
        series.of[frames], series.ancillary[frames] = names, flags
        return series

    def _read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each slice's frame, the lowest frame of its series, and whether it is ancillary."""
        rows = self._db.integers("SELECT frame, series, ancillary FROM slices")
        frames, numbers, flags = rows[np.argsort(rows[:, 0])].T
        _, firsts, codes = np.unique(numbers, return_index=True, return_inverse=True)
        return frames, frames[firsts][codes], flags

    def get(self, frames: Iterable[int] | np.ndarray) -> dict[int, Slice]:
        """By frame id, the `Slice` of those frames that are slices."""
        sql = f"SELECT frame, position, ancillary, outline FROM slices WHERE frame IN {EACH}"
        rows = self._db.query(sql, listed(frames))
        return {frame: Slice(position, bool(flag), outline or b"") for frame, position, flag, outline in rows}

    def series_numbers(self, frames: Iterable[int] | np.ndarray) -> dict[int, int]:
        """For those frames that are slices, the number that their series has in every index."""
        return dict(self._db.query(f"SELECT frame, series FROM slices WHERE frame IN {EACH}", listed(frames)))

    def put(self, rows: Iterable[tuple[int, int, Slice]]) -> None:
        """Record each (frame, series number, slice)."""
        self._db.many("REPLACE INTO slices VALUES (?, ?, ?, ?, ?)", [(*row[:2], *row[2]) for row in rows])
        self._db.note_frames()

    def drop(self, frames: Iterable[int]) -> None:
        if self._db.query(f"DELETE FROM slices WHERE frame IN {EACH} RETURNING 1", listed(frames)):
            self._db.note_frames()
