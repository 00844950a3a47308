"""Bringing a stored matrix up to date with the catalogue: new rows, the projection's fit, and FAISS lists."""

from typing import IO

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.vectors import VectorTable
from ..methods import Embedding, Learned, Single
from . import ivf
from .indexes import lowest
from .learned import LearnedProjection
from .projection import SAMPLE_SIZE, Projection, RawVectors
from .storage import Manifest, StoredMatrix

EXACT_UP_TO = 50_000
"""Up to this many rows, any change to the sample refits the projection, which takes a second or two."""
DRIFT = 0.02
"""With more rows, it is refitted once this fraction of the sample has changed."""
_DRIFT_DURING_A_RUN = 0.5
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


def matches_catalogue(catalogue: Catalogue, stored: StoredMatrix) -> bool:
    """False if a catalogue restored from a backup has given the last rows to other frames."""
    tiebreaks = stored.arrays["tiebreaks"]
    stop = min(len(tiebreaks), catalogue.frames.length())
    start = max(1, stop - _CHUNK)
    last = tiebreaks[start:stop]
    return bool(np.all((last == 0) | (last == catalogue.frames.tiebreaks_between(start, stop))))


class MatrixUpdate:
    """The rows that `stored` lacks, found before any file is opened. With `settle`, a stale fit is redone."""

    def __init__(
        self,
        catalogue: Catalogue,
        stage: Single | Embedding,
        tables: list[VectorTable],
        stored: StoredMatrix,
        settle: bool,
    ) -> None:
        self._catalogue, self._stage, self._tables, self.stored = catalogue, stage, tables, stored
        held = stored.arrays.get("tiebreaks", np.zeros(1, np.uint32))
        self._missing, found = catalogue.vectors.covered(tables, len(held) - 1, np.flatnonzero(held == 0)).T
        self._tiebreaks = np.zeros(max(len(held), catalogue.frames.length()), np.uint32)
        self._tiebreaks[: len(held)], self._tiebreaks[self._missing] = held, found
        settled = True
        if isinstance(stage, Learned):
            stored.arrays = stored.arrays or catalogue.models.arrays()
        elif isinstance(stage, Embedding):
            settled = self._fit(stage, settle)
        self.stored.manifest.revision, self.stored.manifest.settled = catalogue.database.revision(), settled

    def _fit(self, embedding: Embedding, settle: bool) -> bool:
        """Refit if the sample has drifted too far. Returns whether the fit is the one that a new index would have."""
        shown = self._catalogue.shown_frames()
        candidates = shown & (self._tiebreaks[: len(shown)] > 0)
        sample = self._sample(candidates)
        drift = _drift(self.stored.arrays.get("sample", sample[:0]), sample)
        allowed = 0 if np.count_nonzero(candidates) <= EXACT_UP_TO else DRIFT
        if drift <= allowed or (drift <= _DRIFT_DURING_A_RUN and not settle):
            return drift <= allowed
        arrays: dict[str, np.ndarray] = {}
        if len(sample):
            order = np.argsort(np.argsort(sample))
            raw = {key: rows[order] for key, rows in self._raw(np.sort(sample)).items()}
            arrays = {"sample": sample, **Projection.fit(embedding, raw).arrays}
        self.stored = StoredMatrix(self.stored.folder, Manifest(self.stored.manifest.tokens), arrays)
        self._missing = np.flatnonzero(candidates)
        self._tiebreaks = np.where(candidates, self._tiebreaks[: len(shown)], 0)
        return True

    def _sample(self, candidates: np.ndarray) -> np.ndarray:
        """The frames to fit on, chosen by content hash so that file names and indexing order do not matter."""
        candidates = limit_frames_per_file(self._catalogue, candidates, self._tiebreaks)
        return lowest(
            np.where(candidates, self._tiebreaks[: len(candidates)], np.inf), self._tiebreaks, SAMPLE_SIZE
        )

    def _raw(self, frames: np.ndarray) -> RawVectors:
        return {table.key: self._catalogue.vectors.get(table, frames)[1] for table in self._tables}

    def write_rows(self, file: IO[bytes]) -> None:
        manifest, projection = self.stored.manifest, projection_of(self._stage, self.stored)
        if isinstance(self._stage, Embedding) and not projection:  # Only missing files have vectors.
            self._tiebreaks[self._missing], self._missing = 0, self._missing[:0]
        for start in range(0, len(self._missing), _CHUNK):
            frames = self._missing[start : start + _CHUNK]
            rows = self._comparable(frames, projection)
            manifest.width, manifest.dtype = rows.shape[1], rows.dtype.name
            breaks = np.flatnonzero(np.diff(frames) > 1) + 1
            for first, run in zip(frames[[0, *breaks]], np.split(rows, breaks), strict=True):
                file.seek(int(first) * rows[0].nbytes)
                file.write(run.tobytes())
        size = len(self._tiebreaks) * manifest.width * np.dtype(manifest.dtype).itemsize
        if file.seek(0, 2) < size:
            file.seek(size - 1)
            file.write(b"\0")  # Windows cannot truncate a mapped file, even to grow it.
        file.flush()
        self.stored.arrays["tiebreaks"] = self._tiebreaks

    def _comparable(self, frames: np.ndarray, projection: Projection | None) -> np.ndarray:
        raw = self._raw(frames)
        if isinstance(projection, LearnedProjection):
            return projection.rows(raw, self._catalogue.frames.contents(frames))
        if isinstance(self._stage, Single):
            return self._stage.descriptor.comparable(raw[self._stage.descriptor.key])
        assert projection
        return projection.transform(raw)

    def extend_lists(self, file: IO[bytes]) -> None:
        arrays, filled = self.stored.arrays, self._tiebreaks > 0
        if not projection_of(self._stage, self.stored) or np.count_nonzero(filled) < ivf.FROM_ROWS:
            return
        if len(new := unlisted(self.stored)) > ivf.MAX_UNLISTED:
            rows = self.stored.mapped(file, len(filled))
            arrays["lists"] = ivf.extended_lists(arrays.get("lists"), rows, new, self._tiebreaks)
            arrays["listed"] = filled


def unlisted(stored: StoredMatrix) -> np.ndarray:
    """The rows that the FAISS lists do not hold yet."""
    rows, listed = stored.arrays["tiebreaks"] > 0, stored.arrays.get("listed", np.zeros(0, bool))
    rows[: len(listed)] &= ~listed
    return np.flatnonzero(rows)


def _drift(old: np.ndarray, new: np.ndarray) -> float:
    return 1 - len(np.intersect1d(old, new)) / max(len(old), len(new)) if len(old) or len(new) else 0
