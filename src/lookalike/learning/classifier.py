"""Kernel ridge regression on labelled unit vectors, cross-fitted by group and calibrated.

It has a closed form, so leaving a fold out costs one solve. With many points it is Nyström's approximation.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..vectors.classes import Classifier, kernel, softmax

FOLDS = 5
_RIDGE, _JITTER = 0.1, 1e-4
_MAX_LANDMARKS, _MAX_FITTED = 2048, 25_000
_MAX_CALIBRATING = 2000
_UNCALIBRATED = 8.0
"""A usual sharpness, for when no class has points in two folds."""
_CHUNK = 1024


def assign_folds(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each point's fold: one for a whole group, and different ones for the groups of a class.

    `codes` are classes, or −1 for no label. A group with no label at all is in the fold −1.
    """
    labelled = np.flatnonzero(codes >= 0)
    names, firsts, sizes = np.unique(groups[labelled], return_index=True, return_counts=True)
    by_group = np.full(groups.max(initial=0) + 1, -1)
    by_group[names[np.lexsort((firsts, -sizes, codes[labelled[firsts]]))]] = np.arange(len(names)) % FOLDS
    return by_group[groups]


class HeldOut(NamedTuple):
    """For each point, the opinion of a classifier that saw nothing of its group."""

    best: np.ndarray
    """The likeliest class."""
    confidence: np.ndarray
    """Its probability."""
    own: np.ndarray
    """The probability of the point's label; 0 if it has none."""


class CrossFit:
    """Classifiers fitted to all labelled points, and to all but those of some folds.

    Parameters
    ----------
    points : float32 array of shape (points, width)
        Unit vectors, best centred, in an order that means nothing: of very many, the first of each class are used.
    codes : int array of shape (points,)
        Classes from 0, or −1 for no label. At least one point has a label.
    folds : int array of shape (points,)
        From `assign_folds`.
    """

    def __init__(self, points: np.ndarray, codes: np.ndarray, folds: np.ndarray) -> None:
        self.points, self.codes, self.folds = points, codes, folds
        self.classes = int(codes.max()) + 1
        self._fitted = _in_turns(codes)[:_MAX_FITTED]
        self.landmark_rows = self._fitted[:_MAX_LANDMARKS]
        self._landmarks = points[self.landmark_rows]
        self._sums = [self._normal_equations(self._fitted[folds[self._fitted] == k]) for k in range(FOLDS)]
        self._weights: dict[frozenset[int], np.ndarray] = {}

    def _normal_equations(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """KᵀK and KᵀY of these rows, in float64 because the first squares the condition number."""
        size = len(self._landmarks)
        gram, targets = np.zeros((size, size)), np.zeros((self.classes, size))
        rows = rows[np.argsort(self.codes[rows], kind="stable")]
        for start in range(0, len(rows), _CHUNK):
            part = rows[start : start + _CHUNK]
            block = kernel(self.points[part] @ self._landmarks.T).astype(np.float64)
            gram += block.T @ block
            present, firsts = np.unique(self.codes[part], return_index=True)
            targets[present] += np.add.reduceat(block, firsts)
        return gram, targets

    @cached_property
    def _penalty(self) -> np.ndarray:
        among = kernel(self._landmarks @ self._landmarks.T).astype(np.float64)
        return _RIDGE * (among + _JITTER * np.eye(len(among)))

    def _solved(self, *folds: int) -> np.ndarray:
        if (left_out := frozenset(folds) - {-1}) not in self._weights:
            system, targets = self._penalty.copy(), np.zeros((self.classes, len(self._landmarks)))
            for fold in set(range(FOLDS)) - left_out:
                system += self._sums[fold][0]
                targets += self._sums[fold][1]
            self._weights[left_out] = np.linalg.solve(system, targets.T).astype(np.float32)
        return self._weights[left_out]

    def without(self, *folds: int) -> Classifier:
        """The classifier that saw no label of these folds; with none, that of all labels."""
        return Classifier(self._landmarks, self._solved(*folds), self.sharpness)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """(rows, classes), each row from the classifier without its fold."""
        scores = np.empty((len(rows), self.classes), np.float32)
        for fold in np.unique(self.folds[rows]).tolist():
            inside = self.folds[rows] == fold
            scores[inside] = Classifier(self._landmarks, self._solved(fold), 1).scores(
                self.points[rows[inside]]
            )
        return scores

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """The calibrated form of `scores`. With thousands of classes, ask for few rows at a time."""
        return softmax(np.float32(self.sharpness) * self.scores(rows))

    def held_out(self) -> HeldOut:
        """What `probabilities` says of every point, in little memory."""
        count = len(self.points)
        found = HeldOut(np.zeros(count, int), np.zeros(count), np.zeros(count))
        for rows in np.array_split(np.arange(count), count // _CHUNK + 1):
            table, codes = self.probabilities(rows), self.codes[rows]
            found.best[rows], found.confidence[rows] = table.argmax(axis=1), table.max(axis=1)
            found.own[rows] = np.where(codes >= 0, table[np.arange(len(rows)), codes], 0)
        return found

    @cached_property
    def testable(self) -> np.ndarray:
        """The labelled rows whose class the other folds teach."""
        counts = np.zeros((self.classes, FOLDS), int)
        np.add.at(counts, (self.codes[self._fitted], self.folds[self._fitted]), 1)
        rows = np.flatnonzero(self.codes >= 0)
        return rows[counts.sum(axis=1)[self.codes[rows]] > counts[self.codes[rows], self.folds[rows]]]

    @cached_property
    def sharpness(self) -> float:
        """Temperature scaling (Guo et al., 2017) on the held-out scores."""
        rows = self.testable[:_MAX_CALIBRATING]
        if not len(rows):
            return _UNCALIBRATED
        scores = self.scores(rows)
        # As in Platt's method, the targets allow for one error, or few clean points would give certainty.
        doubt = 1 / (len(rows) + 2)
        wanted = (1 - doubt) * scores[np.arange(len(rows)), self.codes[rows]].mean() + doubt * scores.mean()
        low, high = 0.1, 1000.0
        for _ in range(14):  # The likelihood is greatest where the expected score is the label's.
            middle = (low * high) ** 0.5
            expected = np.vecdot(softmax(np.float32(middle) * scores), scores).mean()
            low, high = (middle, high) if expected < wanted else (low, middle)
        return (low * high) ** 0.5


def _in_turns(codes: np.ndarray) -> np.ndarray:
    """The labelled rows: the first of each class, then the second of each, and so on."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    turns = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
    return rows[np.lexsort((rows, turns))]
