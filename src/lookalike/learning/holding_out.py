"""The learned space for cross-validation: without the labels of a query, its copies and its case."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..catalogue.fields import HASHED_FIELDS, Column
from ..search.examples import Example
from ..search.spaces import LearnedSpace, open_space
from ..search.threads import one_blas_thread
from ..vectors import ExactScan, lowest
from ..vectors.learned import class_axes, class_vectors, join_with_classes
from .classifier import FOLDS
from .labels import NEIGHBOURS, are_copies
from .training import Training


class HeldOutSpace(LearnedSpace):
    """Rank in it only within `hiding`, and from one thread.

    The query and its group are embedded by a classifier trained without them, their copies and their cases. Other
    labelled pictures keep their labels, as they do in a real search, unless they are among the `withheld` frames.
    Those, and the unlabelled ones, are embedded by a classifier that saw nothing of the query's fold or of their own.
    """

    def __init__(self, training: Training, weight: float, withheld: np.ndarray | None = None) -> None:
        self._training, self._points = training, training.matrix.rows
        self._join = partial(join_with_classes, weight=weight)
        self._axes = class_axes(len(training.classes), self._points.shape[1])
        self._rows = self._join(self._points, self._axes[training.codes])
        matrix = replace(training.matrix, rows=self._rows, projection=None, index=ExactScan())
        super().__init__(training.stage, matrix, training.usable, self._axes.shape[1])

        by_case = np.full(len(training.cases), -1)
        by_case[training.cases[training.frames]] = training.groups
        self.groups = by_case[training.cases]
        """By frame id, its group; −1 if nothing of its case is labelled."""
        self._fold_of = np.full(training.groups.max() + 2, -1)
        self._fold_of[training.groups] = training.cross_fit.folds
        self.folds = self._fold_of[self.groups]
        """By frame id, its fold; −1 likewise."""
        withheld = np.zeros(len(self.folds), bool) if withheld is None else withheld
        self._predicted_frames = [(-1, np.flatnonzero(training.usable & (training.codes < 0)))]
        self._predicted_frames += [
            (fold, np.flatnonzero(withheld & (self.folds == fold))) for fold in range(FOLDS)
        ]
        self._predictions: dict[tuple[int, ...], np.ndarray] = {}
        self._hidden: tuple[int, ...] | None = None

    @contextmanager
    def hiding(self, example: Example) -> Iterator[None]:
        frames, before = self._unlearn(example)
        try:
            yield
        finally:
            self._rows[frames] = before

    @one_blas_thread
    def _unlearn(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """Returns the frames whose rows it changed for this query alone, and what those were."""
        point = open_space(self._training.catalogue, self._training.embedding).transform([example])
        groups, rows = self._related(example, point[0])
        self._hide_folds(tuple(np.unique(self._fold_of[groups]).tolist()))
        predict = self._training.cross_fit.without_rows(rows)
        example.known[self.stage] = self._join(point, class_vectors(predict, self._axes, point))[0]
        own = self._training.cases == self._training.cases[example.content or 0]
        frames = np.flatnonzero((own | np.isin(self.groups, groups)) & self.usable)
        before, points = self._rows[frames], self._points[frames]
        self._rows[frames] = self._join(points, class_vectors(predict, self._axes, points))
        return frames, before

    def _related(self, example: Example, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labelled groups that this picture belongs to; and their rows, with the cases of its possible copies."""
        training, content = self._training, example.content or 0
        cosines = np.r_[
            np.where(training.frames == content, -1, training.points @ point), np.full(NEIGHBOURS, -1)
        ]
        nearest = lowest(-cosines, np.arange(len(cosines)), NEIGHBOURS)
        copies = nearest[are_copies(cosines[nearest][None], perhaps=True)[0]]
        groups = [self.groups[[content]]]
        if training.content_codes[content] < 0:
            groups.append(training.groups[copies[:1]])
        if not training.usable[content] and self._identifiers:
            files, contents = training.catalogue.files.shown().T
            own = training.catalogue.fields.with_keyed(example.decoded.metadata)
            for name, column in self._identifiers.items():
                if name in own and own[name] in column.values:
                    groups.append(
                        self.groups[contents[column.codes[files] == column.values.index(own[name])]]
                    )
        found, cases = np.setdiff1d(np.concatenate(groups), [-1]), training.cases[training.frames]
        return found, np.flatnonzero(np.isin(training.groups, found) | np.isin(cases, cases[copies]))

    @cached_property
    def _identifiers(self) -> dict[str, Column]:
        """The fields that identify the case of a picture which is not in the index."""
        fields = self._training.catalogue.fields
        return {name: fields.own_column(name) for name in HASHED_FIELDS if name in self._training.fields}

    def _hide_folds(self, folds: tuple[int, ...]) -> None:
        """Give the unlabelled and the withheld frames the predictions of a classifier without these folds or theirs."""
        if folds == self._hidden:
            return
        if folds not in self._predictions:
            parts = [
                class_vectors(
                    self._training.cross_fit.without_folds(*folds, own), self._axes, self._points[frames]
                )
                for own, frames in self._predicted_frames
                if len(frames)
            ]
            self._predictions[folds] = np.concatenate([self._axes[:0], *parts])
        frames = np.concatenate([frames for _, frames in self._predicted_frames])
        self._rows[frames], self._hidden = self._join(self._points[frames], self._predictions[folds]), folds
