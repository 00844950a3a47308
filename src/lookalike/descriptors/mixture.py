"""A Gaussian mixture of numbers, fitted with no random start."""

from typing import NamedTuple

import numpy as np

from ..kernels import frozen, kernel
from .thresholds import class_table, otsu_thresholds

_MOST_ROUNDS = 100
_TOLERANCE = 1e-4
"""Fitting stops when a round adds less than this to the mean log-likelihood."""


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def density(self, points: np.ndarray) -> np.ndarray:
        bells = np.exp(-((points[:, None] - self.means) ** 2) / (2 * self.variances))
        return bells @ (self.weights / np.sqrt(2 * np.pi * self.variances))


@kernel
def _maximise_likelihood(
    values: np.ndarray, belonging: np.ndarray, added_variance: float, fitted: np.ndarray
) -> None:
    """Expectation-maximisation from `belonging`, the share of each value (column) in each component."""
    components, count = belonging.shape
    likelihood = -np.inf
    for _ in range(_MOST_ROUNDS):
        for k in range(components):
            mass, total, squares = 1e-300, 0.0, 0.0
            for i in range(count):
                mass += belonging[k, i]
                total += belonging[k, i] * values[i]
            mean = total / mass
            for i in range(count):
                squares += belonging[k, i] * (values[i] - mean) ** 2
            variance = squares / mass + added_variance
            fitted[0, k], fitted[1, k], fitted[2, k] = mass / count, mean, variance
            height, decay = mass / count / np.sqrt(variance), -0.5 / variance
            for i in range(count):
                belonging[k, i] = height * np.exp(decay * (values[i] - mean) ** 2) + 1e-300
        before, likelihood = likelihood, 0.0
        for i in range(count):
            density = 0.0
            for k in range(components):
                density += belonging[k, i]
            for k in range(components):
                belonging[k, i] /= density
            likelihood += np.log(density) / count
        if abs(likelihood - before) < _TOLERANCE:
            break


def fit_mixture(values: np.ndarray, components: int, added_variance: float) -> Mixture:
    """Start from the best k-means split of the values' histogram. Spare components get no weight."""
    bins = np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
    classes = class_table(otsu_thresholds(np.bincount(bins, minlength=256), components))[bins]
    belonging = (classes == np.arange(components)[:, None]).astype(np.float64)
    fitted = np.empty((3, components))
    _maximise_likelihood(frozen(values, np.float64), belonging, added_variance, fitted)
    return Mixture(*fitted)
