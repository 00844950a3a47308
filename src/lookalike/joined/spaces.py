"""One space for all parts: the fit that a single index of their pictures would have.

It is fitted on their raw vectors, and stays in memory, so that nothing of one part is ever written into another.
"""

import secrets
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from ..catalogue import Catalogue
from ..catalogue.lookups import Lookups
from ..methods import Embedding, Measure, Method, Single, Sum, descriptors_of, summands
from ..search.examples import Example
from ..search.spaces import TYPICAL_SAMPLE, EmbeddingSpace, SingleSpace, Space, SumSpace
from ..vectors import ExactScan, Matrix, Rows, lowest, matrix_of
from ..vectors.building import DRIFT, drift_between, rows_of, sample_of
from ..vectors.projection import SAMPLE_SIZE, Projection
from .parts import Session

Stage = Single | Embedding
Read = Callable[[Any], np.ndarray]
"""From frames to their rows."""


@dataclass(frozen=True, eq=False)
class Fit:
    """It has an item for each of a method's `stages_of`."""

    samples: list[np.ndarray]
    """The tie-breaks of the frames that it was fitted on."""
    values: list[dict[str, np.ndarray] | float]
    """An embedding's projection, or a descriptor's typical distance."""
    token: str = field(default_factory=secrets.token_hex)


def stages_of(method: Method) -> list[Stage]:
    return [stage for measure in method.measures for stage in summands(measure)]


def own_samples(session: Session, method: Method) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each stage, the frames that the part would fit it on, and their tie-breaks."""
    catalogue, samples = session.catalogue, []
    for stage in stages_of(method):
        tiebreaks, shown = matrix_of(catalogue, stage).tiebreaks, catalogue.shown_frames()
        usable = shown & (tiebreaks > 0)
        if isinstance(stage, Embedding):
            frames = sample_of(catalogue, usable, tiebreaks)
        else:
            frames = lowest(np.where(usable, tiebreaks, np.inf), tiebreaks, TYPICAL_SAMPLE)
        samples.append((session.joint(frames), tiebreaks[frames]))
    return samples


def fit_of(
    lookups: Lookups,
    method: Method,
    samples: Sequence[list[tuple[np.ndarray, np.ndarray]]],
    earlier: Fit | None,
) -> Fit | None:
    """From the parts' `own_samples`; None if there are none yet. An `earlier` fit is kept until it has drifted."""
    stages, chosen = stages_of(method), []
    for stage, own in zip(stages, zip(*samples, strict=True), strict=True):
        frames, tiebreaks = map(np.concatenate, zip(*own, strict=True))
        tiebreaks, firsts = np.unique(tiebreaks, return_index=True)  # A picture may be in several parts.
        size = SAMPLE_SIZE if isinstance(stage, Embedding) else TYPICAL_SAMPLE
        chosen.append((frames[firsts[:size]], tiebreaks[:size]))
    drawn = [tiebreaks for _, tiebreaks in chosen]
    if not all(map(len, drawn)):
        return None
    if earlier and max(map(drift_between, earlier.samples, drawn)) <= DRIFT:
        return earlier
    return Fit(
        drawn, [_fitted(lookups, stage, *sample) for stage, sample in zip(stages, chosen, strict=True)]
    )


def _fitted(
    lookups: Lookups, stage: Stage, frames: np.ndarray, tiebreaks: np.ndarray
) -> dict[str, np.ndarray] | float:
    order, tables = np.argsort(np.argsort(frames)), lookups.vectors.tables()
    raw = {
        each.key: lookups.vectors.get(tables[each.key], frames)[1][order] for each in descriptors_of(stage)
    }
    if isinstance(stage, Embedding):
        return dict(Projection.fit(stage, raw).arrays)
    matrix = _matrix(stage.descriptor.comparable(raw[stage.descriptor.key]), tiebreaks, None)
    return SingleSpace(stage, matrix, np.ones(len(frames), bool)).typical


def _matrix(rows: np.ndarray, tiebreaks: np.ndarray, projection: Projection | None) -> Matrix:
    return Matrix(rows, tiebreaks, projection, ExactScan(), 0, None)


class _JointSingle(SingleSpace):
    def __init__(
        self, stage: Single, typical: float, tiebreaks: np.ndarray, shown: np.ndarray, read: Read
    ) -> None:
        super().__init__(stage, _matrix(np.zeros(0), tiebreaks, None), shown)
        self.typical, self._read = typical, read

    def take(self, rows: Rows) -> np.ndarray:
        return self._read(rows)


class _JointEmbedding(EmbeddingSpace):
    def __init__(
        self, projection: Projection, name: str, tiebreaks: np.ndarray, shown: np.ndarray, read: Read
    ) -> None:
        super().__init__(projection.embedding, _matrix(np.zeros(0), tiebreaks, projection), shown)
        self._name, self._read = name, read

    def take(self, rows: Rows) -> np.ndarray:
        return self._read(rows)

    def _point(self, example: Example) -> np.ndarray:
        if self._name not in example.known:  # It goes to the parts along with the example.
            example.known[self._name] = self._parts([example]).sum(axis=0)[0]
        return example.known[self._name]


def _spaces(
    method: Method, fit: Fit, shown: np.ndarray, rows: Callable[[int, Stage], tuple[np.ndarray, Read]]
) -> tuple[dict[object, Space], list[Space]]:
    """The space of each measure, and that of each stage. `rows` gives a stage's tie-breaks and rows."""
    of_stages: list[Space] = []

    def space_of(measure: Measure) -> Space:
        if isinstance(measure, Sum):
            return SumSpace([(weight, space_of(term)) for weight, term in measure.terms], shown)
        number = len(of_stages)
        value, (tiebreaks, read) = fit.values[number], rows(number, measure)
        if isinstance(measure, Single):
            assert isinstance(value, float)
            of_stages.append(_JointSingle(measure, value, tiebreaks, shown, read))
        else:
            assert isinstance(value, dict)
            name = f"{fit.token} {number}"
            of_stages.append(_JointEmbedding(Projection(measure, value), name, tiebreaks, shown, read))
        return of_stages[-1]

    return {measure: space_of(measure) for measure in method.measures}, of_stages


def part_spaces(catalogue: Catalogue, method: Method, fit: Fit) -> tuple[dict[object, Space], list[Space]]:
    """On a part. An embedding's rows are projected as they are first needed, and kept until the part changes."""

    def rows(number: int, stage: Stage) -> tuple[np.ndarray, Read]:
        own = matrix_of(catalogue, stage)
        if isinstance(stage, Single):
            return own.tiebreaks, own.rows.__getitem__
        arrays = fit.values[number]
        assert isinstance(arrays, dict)
        projection = Projection(stage, arrays)
        held = catalogue.database.remember(
            (fit.token, number), lambda: _Projected(len(own.tiebreaks), projection.width)
        )
        return own.tiebreaks, partial(held.read, catalogue, projection, own.tiebreaks)

    return _spaces(method, fit, catalogue.shown_frames(), rows)


class _Projected:
    def __init__(self, length: int, width: int) -> None:
        self._filled, self._lock = np.zeros(length, bool), threading.Lock()
        self._rows = np.zeros((length, width), np.float32)  # The system gives it memory only as it is filled.

    def read(
        self, catalogue: Catalogue, projection: Projection, tiebreaks: np.ndarray, frames: Rows
    ) -> np.ndarray:
        ids = np.arange(len(tiebreaks))[frames] if isinstance(frames, slice) else frames
        with self._lock:
            if len(new := np.unique(ids[~self._filled[ids] & (tiebreaks[ids] > 0)])):
                stage, tables = projection.embedding, catalogue.vectors.tables()
                needed = [tables[each.key] for each in descriptors_of(stage)]
                for some, rows in rows_of(catalogue, stage, needed, new, projection):
                    self._rows[some] = rows
                self._filled[new] = True
        return self._rows[frames]


class ByFrame:
    """Stands in for an array by joint frame id. It holds what the parts have sent, and asks for the rest."""

    def __init__(self, read: Read) -> None:
        self._read, self._lock = read, threading.Lock()
        self._places: dict[int, int] = {}
        self._values, self._length = np.zeros(0), 0

    def add(self, frames: np.ndarray, values: np.ndarray) -> None:
        with self._lock:
            start, stop = self._length, self._length + len(frames)
            if stop >= len(self._values):
                grown = np.empty((2 * stop + 1, *values.shape[1:]), values.dtype)
                grown[:start] = self._values[:start] if start else 0
                self._values = grown
            self._values[start:stop], self._length = values, stop
            self._places.update(zip(frames.tolist(), range(start, stop), strict=True))

    def __getitem__(self, frames: np.ndarray) -> np.ndarray:
        ids = frames.tolist()
        if new := [frame for frame in ids if frame not in self._places]:
            self.add(np.array(new), self._read(np.array(new)))
        return self._values[[self._places[frame] for frame in ids]]


def caller_spaces(method: Method, fit: Fit, rows: Sequence[ByFrame]) -> dict[object, Space]:
    """For the ranker, which scans nothing. It has `rows` for each stage."""
    none = np.zeros(0, np.uint32)
    return _spaces(method, fit, none > 0, lambda number, _: (none, rows[number].__getitem__))[0]
