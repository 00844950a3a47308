"""Bringing a stored matrix up to date with the catalogue: new rows, the projection's fit, and FAISS lists."""

from collections.abc import Iterator
from typing import IO

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..methods import Embedding, Learned, Single
from . import ivf
from .codes import extended_codes
from .indexes import lowest
from .learned import LearnedProjection
from .projection import SAMPLE_SIZE, Projection, RawVectors
from .storage import Manifest, StoredMatrix

EXACT_UP_TO = 50_000
"""Up to this many rows, any change to the sample refits the projection, which takes a second or two."""
DRIFT = 0.02
"""With more rows, it is refitted once this fraction of the sample has changed."""
MAX_SPARE = 16_384
"""Rows for all that can be put while a million are fitted anew."""
_MAX_SAMPLED_PER_FILE = 16
"""Otherwise one long animation would dominate the fit of a collection of photographs."""
_CHUNK = 1024


def projection_of(stage: Single | Embedding, stored: StoredMatrix) -> Projection | None:
    if isinstance(stage, Learned):
        return LearnedProjection(stage.base, stored.arrays)
    if isinstance(stage, Embedding) and "sample" in stored.arrays:
        return Projection(stage, stored.arrays)
    return None


def limit_frames_per_file(catalogue: Catalogue, frames: np.ndarray, tiebreaks: np.ndarray) -> np.ndarray:
    """`frames`, a mask by frame id, with only a few frames of each file left."""
    ids, contents, _ = catalogue.frames.numbered()
    order = np.lexsort((tiebreaks[ids], contents))
    rank_in_file = np.arange(len(ids)) - np.searchsorted(contents, contents)
    frames = frames.copy()
    frames[ids[order][rank_in_file >= _MAX_SAMPLED_PER_FILE]] = False
    return frames


def sample_of(catalogue: Catalogue, candidates: np.ndarray, tiebreaks: np.ndarray) -> np.ndarray:
    """The frames to fit on, chosen by content hash so that file names and indexing order do not matter."""
    candidates = limit_frames_per_file(catalogue, candidates, tiebreaks)
    return lowest(np.where(candidates, tiebreaks[: len(candidates)], np.inf), tiebreaks, SAMPLE_SIZE)


def matches_catalogue(catalogue: Catalogue, tiebreaks: np.ndarray, last: int = _CHUNK) -> bool:
    """False if a catalogue restored from a backup has given the `last` rows to other frames."""
    stop = min(len(tiebreaks), catalogue.frames.length())
    start = max(1, stop - last)
    ours, theirs = tiebreaks[start:stop], catalogue.frames.tiebreaks_between(start, stop)
    return bool(np.all((ours == 0) | (theirs == 0) | (ours == theirs)))


def _raw(catalogue: Catalogue, tables: list[VectorTable], frames: np.ndarray) -> RawVectors:
    return {table.key: catalogue.vectors.get(table, frames)[1] for table in tables}


def rows_of(
    catalogue: Catalogue,
    stage: Single | Embedding,
    tables: list[VectorTable],
    frames: np.ndarray,
    projection: Projection | None,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of these frames at a time, with their rows."""
    for start in range(0, len(frames), _CHUNK):
        raw = _raw(catalogue, tables, part := frames[start : start + _CHUNK])
        if isinstance(projection, LearnedProjection):
            yield part, projection.rows(raw, catalogue.frames.contents(part))
        elif isinstance(stage, Single):
            yield part, stage.descriptor.comparable(raw[stage.descriptor.key])
        else:
            assert projection
            yield part, projection.transform(raw)


class MatrixUpdate:
    """The rows that `stored` lacks, found before any file is opened. A fit past the `tolerance` is redone."""

    def __init__(
        self,
        catalogue: Catalogue,
        stage: Single | Embedding,
        tables: list[VectorTable],
        stored: StoredMatrix,
        tolerance: float,
    ) -> None:
        self._catalogue, self._stage, self._tables, self.stored = catalogue, stage, tables, stored
        held = stored.arrays.get("tiebreaks", np.zeros(1, np.uint32))
        self._missing, found = catalogue.vectors.covered(tables, len(held) - 1, np.flatnonzero(held == 0)).T
        self._tiebreaks = np.zeros(max(len(held), catalogue.frames.length()), np.uint32)
        self._tiebreaks[: len(held)], self._tiebreaks[self._missing] = held, found
        drift = 0.0
        if isinstance(stage, Learned):
            stored.arrays = stored.arrays or catalogue.models.arrays()
        elif isinstance(stage, Embedding):
            drift = self._fit(stage, tolerance)
        self.stored.manifest.revision, self.stored.manifest.drift = catalogue.database.revision(), drift

    def _fit(self, embedding: Embedding, tolerance: float) -> float:
        """Refit if the sample has drifted too far. Returns the drift that is left."""
        shown = self._catalogue.shown_frames()
        candidates = shown & (self._tiebreaks[: len(shown)] > 0)
        sample = sample_of(self._catalogue, candidates, self._tiebreaks)
        drift = drift_between(self.stored.arrays.get("sample", sample[:0]), sample)
        if drift <= (0 if np.count_nonzero(candidates) <= EXACT_UP_TO else DRIFT):
            return 0
        if drift <= tolerance:
            return drift
        arrays: dict[str, np.ndarray] = {}
        if len(sample):
            order = np.argsort(np.argsort(sample))
            raw = {
                key: rows[order] for key, rows in _raw(self._catalogue, self._tables, np.sort(sample)).items()
            }
            arrays = {"sample": sample, **Projection.fit(embedding, raw).arrays}
        self.stored = StoredMatrix(self.stored.folder, Manifest(self.stored.manifest.tokens), arrays)
        self._missing = np.flatnonzero(candidates)
        self._tiebreaks = np.where(candidates, self._tiebreaks[: len(shown)], 0)
        return 0

    def write_rows(self, file: IO[bytes]) -> None:
        manifest, projection = self.stored.manifest, projection_of(self._stage, self.stored)
        if isinstance(self._stage, Embedding) and not projection:  # Only missing files have vectors.
            self._tiebreaks[self._missing], self._missing = 0, self._missing[:0]
        for frames, rows in rows_of(self._catalogue, self._stage, self._tables, self._missing, projection):
            manifest.width, manifest.dtype = rows.shape[1], rows.dtype.name
            breaks = np.flatnonzero(np.diff(frames) > 1) + 1
            for first, run in zip(frames[[0, *breaks]], np.split(rows, breaks), strict=True):
                file.seek(int(first) * rows[0].nbytes)
                file.write(run.tobytes())
        length = len(self._tiebreaks)
        manifest.spare = min(length, MAX_SPARE) if self._catalogue.pictures.any() else 0
        size = (length + manifest.spare) * manifest.width * np.dtype(manifest.dtype).itemsize
        if file.seek(0, 2) < size:
            file.seek(size - 1)
            file.write(b"\0")  # Windows cannot truncate a mapped file, even to grow it.
        file.flush()
        self.stored.arrays["tiebreaks"] = self._tiebreaks

    def extend_lists(self, file: IO[bytes]) -> None:
        arrays, filled = self.stored.arrays, self._tiebreaks > 0
        extend = ivf.extended_lists if projection_of(self._stage, self.stored) else None
        if isinstance(self._stage, Single) and (encoder := self._stage.descriptor.text_encoder):
            extend = extended_codes if encoder.has_text_tower(self._tables[0].weights) else None
        if not extend or np.count_nonzero(filled) < ivf.FROM_ROWS:
            return
        if len(new := unlisted(self.stored)) > ivf.MAX_UNLISTED:
            rows = self.stored.mapped(file, len(filled))
            arrays["lists"] = extend(arrays.get("lists"), rows, new, self._tiebreaks)
            arrays["listed"] = filled


def unlisted(stored: StoredMatrix) -> np.ndarray:
    """The rows that the FAISS lists do not hold yet."""
    rows, listed = stored.arrays["tiebreaks"] > 0, stored.arrays.get("listed", np.zeros(0, bool))
    rows[: len(listed)] &= ~listed
    return np.flatnonzero(rows)


def drift_between(old: np.ndarray, new: np.ndarray) -> float:
    return 1 - len(np.intersect1d(old, new)) / max(len(old), len(new)) if len(old) or len(new) else 0
