"""Kernel ridge regression on labelled unit vectors, cross-fitted by group and calibrated.

It has a closed form, so leaving a fold out costs one solve. With many points it is Nyström's approximation.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..vectors.classes import Calibration, Classifier, kernel, softmax

FOLDS = 5
_RIDGE, _JITTER = 0.1, 1e-4
MAX_LANDMARKS = 2048
"""With more labelled points than this, the fit is Nyström's approximation on this many."""
_MAX_FITTED = 25_000
_MAX_CALIBRATING = 2000
_INVERSE_TEMPERATURE, _NOISE, _NOVELTY_THRESHOLD = 8.0, 0.05, 0.4
"""Defaults, for when no class has points in two folds."""
_FALSE_NOVELTY_RATE = 0.02
"""The fraction of the known classes' pictures that may fall below the novelty threshold."""
_PRIOR_POINTS = 4
_INVERSE_TEMPERATURES, _NOISES = np.geomspace(0.5, 256, 37).tolist(), np.r_[0, np.geomspace(0.002, 0.9, 24)]
_MAX_DOWNDATED = 128
_CHUNK = 1024

Predictor = Callable[[np.ndarray], np.ndarray]


def assign_folds(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each point's fold: one for a whole group, and different ones for the groups of a class.

    `codes` are classes, or −1 for no label. A group with no label at all is in the fold −1.
    """
    labelled = np.flatnonzero(codes >= 0)
    names, firsts, sizes = np.unique(groups[labelled], return_index=True, return_counts=True)
    by_group = np.full(groups.max(initial=0) + 1, -1)
    by_group[names[np.lexsort((firsts, -sizes, codes[labelled[firsts]]))]] = np.arange(len(names)) % FOLDS
    return by_group[groups]


class CrossFit:
    """Classifiers fitted to all labelled points, and to all but those of some folds.

    Parameters
    ----------
    points : float32 array of shape (points, width)
        Unit vectors, best centred, in random order: of very many, the first of each class are used.
    codes : int array of shape (points,)
        Classes from 0, or −1 for no label. At least one point has a label.
    folds : int array of shape (points,)
        From `assign_folds`.
    """

    def __init__(self, points: np.ndarray, codes: np.ndarray, folds: np.ndarray) -> None:
        self.points, self.codes, self.folds = points, codes, folds
        self.classes = int(codes.max()) + 1
        self._fitted = _round_robin(codes)[:_MAX_FITTED]
        self.landmark_rows = self._fitted[:MAX_LANDMARKS]
        self._landmarks = points[self.landmark_rows]
        self._fold_equations = [
            self._normal_equations(self._fitted[folds[self._fitted] == k]) for k in range(FOLDS)
        ]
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

    def _system(self, left_out: frozenset[int]) -> tuple[np.ndarray, np.ndarray]:
        system, targets = self._penalty.copy(), np.zeros((self.classes, len(self._landmarks)))
        for fold in set(range(FOLDS)) - left_out:
            system += self._fold_equations[fold][0]
            targets += self._fold_equations[fold][1]
        return system, targets.T

    def _solved(self, *folds: int) -> np.ndarray:
        if (left_out := frozenset(folds) - {-1}) not in self._weights:
            self._weights[left_out] = np.linalg.solve(*self._system(left_out)).astype(np.float32)
        return self._weights[left_out]

    @cached_property
    def _inverse(self) -> np.ndarray:
        return np.linalg.inv(self._system(frozenset())[0])

    @cached_property
    def classifier(self) -> Classifier:
        """The classifier trained on all labels."""
        return Classifier(self._landmarks, self._solved(), self.calibration)

    def without_folds(self, *folds: int) -> Predictor:
        """`Classifier.open_set_probabilities` of a classifier trained without these folds."""
        kept = ~np.isin(self.folds[self.landmark_rows], folds)
        return self._predictor(kept, lambda block: block @ self._solved(*folds))

    def without_rows(self, rows: np.ndarray) -> Predictor:
        """Like `without_folds` for a few rows, exactly and without a refit (by Woodbury's identity)."""
        if len(rows) > _MAX_DOWNDATED:
            return self.without_folds(*np.unique(self.folds[rows]).tolist())
        rows, weights = rows[np.isin(rows, self._fitted)], self._solved()
        own = kernel(self.points[rows] @ self._landmarks.T)
        pulls, residuals = own @ self._inverse, -(own @ weights)
        residuals[np.arange(len(rows)), self.codes[rows]] += 1
        errors = np.linalg.solve(np.eye(len(rows)) - pulls @ own.T, residuals)
        kept = ~np.isin(self.landmark_rows, rows)
        return self._predictor(
            kept, lambda block: block @ weights - (block @ pulls.T @ errors).astype(np.float32)
        )

    def _predictor(self, kept: np.ndarray, scores: Callable[[np.ndarray], np.ndarray]) -> Predictor:
        def predict(points: np.ndarray) -> np.ndarray:
            cosines = points @ self._landmarks.T
            block = kernel(cosines)
            cosines[:, ~kept] = -1
            return self.calibration.open_set_probabilities(scores(block), cosines)

        return predict

    def scores(self, rows: np.ndarray) -> np.ndarray:
        """Out-of-fold scores, of shape (rows, classes)."""
        scores = np.empty((len(rows), self.classes), np.float32)
        for fold in np.unique(self.folds[rows]).tolist():
            inside = self.folds[rows] == fold
            scores[inside] = kernel(self.points[rows[inside]] @ self._landmarks.T) @ self._solved(fold)
        return scores

    @cached_property
    def testable(self) -> np.ndarray:
        """The labelled rows whose class also occurs in another fold."""
        counts = np.zeros((self.classes, FOLDS), int)
        np.add.at(counts, (self.codes[self._fitted], self.folds[self._fitted]), 1)
        rows = np.flatnonzero(self.codes >= 0)
        return rows[counts.sum(axis=1)[self.codes[rows]] > counts[self.codes[rows], self.folds[rows]]]

    @cached_property
    def calibration(self) -> Calibration:
        """Temperature scaling (Guo et al., 2017) and label noise, by maximum likelihood on held-out labels."""
        rows = self.testable[:_MAX_CALIBRATING]
        if not len(rows):
            return Calibration(
                _INVERSE_TEMPERATURE, _NOISE, np.full(self.classes, _NOVELTY_THRESHOLD, np.float32)
            )
        scores, losses = self.scores(rows), []
        # As in Platt's method, one error is allowed for, or a few clean points would give certainty.
        one_error = float((scores.max(axis=1) - scores.mean(axis=1)).mean())
        for inverse_temperature in _INVERSE_TEMPERATURES:
            own = softmax(inverse_temperature * scores)[np.arange(len(rows)), self.codes[rows], None]
            mixed = (1 - _NOISES) * own + _NOISES / self.classes
            losses.append(inverse_temperature * one_error - np.log(mixed.clip(1e-30)).sum(axis=0))
        best_temperature, best_noise = np.unravel_index(np.argmin(losses), np.shape(losses))
        return Calibration(
            _INVERSE_TEMPERATURES[best_temperature],
            float(_NOISES[best_noise]),
            self._novelty_thresholds(rows),
        )

    def _novelty_thresholds(self, rows: np.ndarray) -> np.ndarray:
        """A low quantile of the cosine to the other folds' nearest landmark; higher for a class that is tight."""
        apart, codes = self.folds[rows, None] != self.folds[self.landmark_rows], self.codes[rows]
        nearest = np.where(apart, self.points[rows] @ self._landmarks.T, -1).max(axis=1)
        counts, sums = (np.bincount(codes, weights, self.classes) for weights in (None, nearest))
        usual = (sums + _PRIOR_POINTS * nearest.mean()) / (counts + _PRIOR_POINTS)
        least, below = np.quantile(
            [nearest, nearest - usual[codes]], _FALSE_NOVELTY_RATE, axis=1, method="lower"
        )
        return np.maximum(least, usual + below).astype(np.float32)


def _round_robin(codes: np.ndarray) -> np.ndarray:
    """The labelled rows: the first of each class, then the second of each, and so on."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    turns = np.arange(len(rows)) - np.searchsorted(codes[rows], codes[rows])
    return rows[np.lexsort((rows, turns))]
