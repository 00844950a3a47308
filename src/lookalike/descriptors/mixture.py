"""A one-dimensional Gaussian mixture, fitted with no random start."""

from typing import NamedTuple

import numpy as np

from ..kernels import frozen, kernel
from .thresholds import class_table, otsu_thresholds

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-4
"""Fitting stops when an iteration adds less than this to the mean log-likelihood."""


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def density(self, points: np.ndarray) -> np.ndarray:
        gaussians = np.exp(-((points[:, None] - self.means) ** 2) / (2 * self.variances))
        return gaussians @ (self.weights / np.sqrt(2 * np.pi * self.variances))


@kernel
def _maximise_likelihood(
    values: np.ndarray, posteriors: np.ndarray, added_variance: float, fitted: np.ndarray
) -> None:
    """Expectation-maximisation from `posteriors`, the share of each value (column) in each component."""
    components, count = posteriors.shape
    likelihood = -np.inf
    for _ in range(_MAX_ITERATIONS):
        for k in range(components):
            mass, total, squares = 1e-300, 0.0, 0.0
            for i in range(count):
                mass += posteriors[k, i]
                total += posteriors[k, i] * values[i]
            mean = total / mass
            for i in range(count):
                squares += posteriors[k, i] * (values[i] - mean) ** 2
            variance = squares / mass + added_variance
            fitted[0, k], fitted[1, k], fitted[2, k] = mass / count, mean, variance
            height, decay = mass / count / np.sqrt(variance), -0.5 / variance
            for i in range(count):
                posteriors[k, i] = height * np.exp(decay * (values[i] - mean) ** 2) + 1e-300
        before, likelihood = likelihood, 0.0
        for i in range(count):
            density = 0.0
            for k in range(components):
                density += posteriors[k, i]
            for k in range(components):
                posteriors[k, i] /= density
            likelihood += np.log(density) / count
        if abs(likelihood - before) < _TOLERANCE:
            break


def fit_mixture(values: np.ndarray, components: int, added_variance: float) -> Mixture:
    """Start from the best k-means split of the values' histogram. Spare components get no weight."""
    bins = np.interp(values, (values.min(), values.max()), (0, 255)).astype(np.uint8)
    classes = class_table(otsu_thresholds(np.bincount(bins, minlength=256), components))[bins]
    posteriors = (classes == np.arange(components)[:, None]).astype(np.float64)
    fitted = np.empty((3, components))
    _maximise_likelihood(frozen(values, np.float64), posteriors, added_variance, fitted)
    return Mixture(*fitted)
