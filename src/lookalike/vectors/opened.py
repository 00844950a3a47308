"""A matrix as one process has it open. It outlasts its revision, and takes new rows in this process's memory.

So a search after a `put` need not write or load anything. The file ends in empty rows and is mapped copy-on-write.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..kernels import frozen
from ..methods import Embedding, Single
from .building import MAX_SPARE, projection_of, rows_of, unlisted
from .codes import Codes
from .indexes import ExactScan, VectorIndex
from .ivf import IvfIndex
from .projection import Projection
from .storage import StoredMatrix


@dataclass(frozen=True, eq=False)
class Matrix:
    rows: np.ndarray
    tiebreaks: np.ndarray
    """By frame id: 0 if its row is empty, or else a number from the content's hash that orders ties."""
    projection: Projection | None
    index: VectorIndex
    drift: float
    """See `Manifest`."""
    source: tuple[Path, list[int]] | None
    """The shared file that `rows` maps, and its stamp."""
    codes: Codes | None = None
    """For words, in a large matrix of a network that reads them."""


class OpenMatrix:
    """Threads take turns to call it. A `Matrix` that it gave stays sound, as only empty rows are filled."""

    def __init__(self, stage: Single | Embedding, stored: StoredMatrix, file: IO[bytes]) -> None:
        self.manifest, self.rows_file, self._stage = stored.manifest, stored.rows_file, stage
        held, lists = stored.arrays["tiebreaks"], stored.arrays.pop("lists", None)
        self._rows = stored.mapped_with_spare(file, len(held))
        self._tiebreaks = np.zeros(len(self._rows), np.uint32)
        self._tiebreaks[: len(held)] = held
        self._projection = projection_of(stage, stored)
        self._lists = (
            IvfIndex(lists, self._rows, unlisted(stored)) if lists is not None and self._projection else None
        )
        self._codes = Codes(lists, unlisted(stored)) if lists is not None and not self._projection else None
        self._length, self._stored_rows, self.own_rows = len(held), int(np.count_nonzero(held)), 0

    @property
    def tiebreaks(self) -> np.ndarray:
        return self._tiebreaks[: self._length]

    def extend(self, catalogue: Catalogue, tables: list[VectorTable], most: int) -> bool:
        """Add the rows that the catalogue has and this lacks. Returns False if there is no room for them, or if
        this process would then have more than `most` rows of its own.
        """
        length, shown = catalogue.frames.length(), catalogue.shown_frames()
        if length > len(self._rows) or not self.manifest.width:
            return False
        if len(empty := np.flatnonzero(shown & (self._tiebreaks[:length] == 0))) > MAX_SPARE:
            return False
        frames, tiebreaks = catalogue.vectors.covered(tables, length, empty).T
        if self.own_rows + len(frames) > most or (len(frames) and not self._rows.flags.writeable):
            return False
        for part, rows in rows_of(catalogue, self._stage, tables, frames, self._projection):
            self._rows[part] = rows
        if lists := self._lists or self._codes:
            lists.add_unlisted(frames)
        self._tiebreaks[frames] = tiebreaks
        self._length, self.own_rows = max(self._length, length), self.own_rows + len(frames)
        return True

    def matrix(self, length: int, source: tuple[Path, list[int]] | None) -> Matrix:
        drift = self.manifest.drift + self.own_rows / max(self._stored_rows + self.own_rows, 1)
        rows, tiebreaks = frozen(self._rows[:length]), frozen(self._tiebreaks[:length])
        return Matrix(
            rows, tiebreaks, self._projection, self._lists or ExactScan(), drift, source, self._codes
        )
