"""Thresholds that split a 256-bin histogram into classes. A value above a threshold is in the next class."""

import cv2
import numpy as np

from ..kernels import frozen, kernel
from .planes import shared


@shared
def channel_histograms(image: np.ndarray) -> np.ndarray:
    """How often each uint8 value occurs: a row for each channel, or a single row for a grey plane."""
    channels = range(np.atleast_3d(image).shape[2])
    return np.array([cv2.calcHist([image], [c], None, [256], [0, 256]).ravel() for c in channels], np.float64)


@kernel
def _best_split(masses: np.ndarray, sums: np.ndarray, entropy: bool, ends: np.ndarray) -> None:
    """Fill `ends` with the ends of the classes whose scores have the largest sum, by dynamic programming.

    `masses` and `sums` are running totals from 0, of the counts and of count × value (Otsu) or
    count × log count (entropy).
    """
    bins, classes = len(masses) - 1, len(ends)
    best = np.full((classes + 1, bins + 1), -np.inf)
    came_from = np.zeros((classes + 1, bins + 1), np.int64)
    scores = np.empty(bins)
    best[0, 0] = 0.0
    for end in range(1, bins + 1):
        # The first class starts at 0 and the last ends at `bins`, so two classes take linear time.
        deepest = classes if end == bins else classes - 1
        starts = end if deepest > 1 else 1
        for start in range(starts):
            mass, total = masses[end] - masses[start], sums[end] - sums[start]
            scores[start] = np.log(mass) - total / mass if entropy else total * total / mass
        for depth in range(1, deepest + 1):
            top, chosen = -np.inf, 0
            for start in range(starts if depth > 1 else 1):
                if best[depth - 1, start] + scores[start] > top:
                    top, chosen = best[depth - 1, start] + scores[start], start
            best[depth, end], came_from[depth, end] = top, chosen
    end = bins
    for depth in range(classes, 0, -1):
        ends[depth - 1] = end
        end = came_from[depth, end]


def _optimal(histogram: np.ndarray, classes: int, entropy: bool) -> np.ndarray:
    values = np.flatnonzero(histogram)
    counts = histogram[values].astype(np.float64)
    totals = np.zeros((2, len(values) + 1))
    np.cumsum((counts, counts * (np.log(counts) if entropy else values)), axis=1, out=totals[:, 1:])
    ends = np.empty(min(classes, len(values)), np.int64)
    _best_split(frozen(totals[0]), frozen(totals[1]), entropy, ends)
    # With fewer values than classes, each value is a class and the top classes stay empty.
    thresholds = np.full(classes - 1, 255)
    thresholds[: len(ends) - 1] = values[ends[:-1] - 1]
    return thresholds


def otsu_thresholds(histogram: np.ndarray, classes: int) -> np.ndarray:
    """The exact optimum of between-class variance, which is also that of k-means on one axis."""
    return _optimal(histogram, classes, entropy=False)


def kapur_thresholds(histogram: np.ndarray, classes: int) -> np.ndarray:
    """The exact optimum of the summed class entropies."""
    return _optimal(histogram, classes, entropy=True)


def cog_thresholds(histogram: np.ndarray, classes: int) -> np.ndarray:
    """Split at the mean, then each half at its own, until there are `classes` (a power of two)."""
    thresholds = np.empty(0, np.int64)
    while len(thresholds) + 1 < classes:
        means = class_means(histogram, thresholds)
        thresholds = np.sort(np.concatenate([thresholds, means.astype(np.int64)]))
    return thresholds


def class_table(thresholds: np.ndarray) -> np.ndarray:
    """The class of each of the 256 values."""
    return np.searchsorted(thresholds, np.arange(256)).astype(np.uint8)


def class_means(histogram: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The mean value in each class. An empty class repeats the mean of the one below."""
    table, classes = class_table(thresholds), len(thresholds) + 1
    masses = np.bincount(table, histogram, classes)
    return np.maximum.accumulate(np.bincount(table, histogram * np.arange(256), classes) / masses.clip(1))
