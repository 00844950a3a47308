"""A fitted kernel ridge classifier of unit vectors. `learning/classifier.py` fits it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_GAMMA = 0.75
_NOVELTY_MARGIN = 0.1
"""A point this far below the novelty threshold belongs to no class at all."""


def kernel(cosines: np.ndarray) -> np.ndarray:
    """A wide Gaussian kernel of unit vectors."""
    return np.exp(np.float32(_GAMMA) * (cosines - 1))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class Calibration(NamedTuple):
    inverse_temperature: float
    """The factor of the scores before the softmax."""
    noise: float
    """The label noise: the fraction of labels that are independent of the picture."""
    novelty_thresholds: np.ndarray
    """For each class, the cosine that nearly all its new points have to some landmark."""

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1 - self.noise) * softmax(self.inverse_temperature * scores) + self.noise / scores.shape[1]

    def open_set_probabilities(self, scores: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """The probabilities, fading to 0 for a point whose `cosines` to the landmarks are too low for its class."""
        shortfall = self.novelty_thresholds[scores.argmax(axis=1)] - cosines.max(axis=1)
        return (1 - shortfall / _NOVELTY_MARGIN).clip(0, 1)[:, None] * self.probabilities(scores)


@dataclass(frozen=True, eq=False)
class Classifier:
    landmarks: np.ndarray
    """(landmarks, width): the labelled points of the Nyström approximation."""
    weights: np.ndarray
    """(landmarks, classes)"""
    calibration: Calibration

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """Closed-set probabilities, of shape (points, classes): each point is taken to be of a known class."""
        return self.calibration.probabilities(kernel(points @ self.landmarks.T) @ self.weights)

    def open_set_probabilities(self, points: np.ndarray) -> np.ndarray:
        """The probabilities, scaled towards 0 for a point that may be of no known class."""
        cosines = points @ self.landmarks.T
        return self.calibration.open_set_probabilities(kernel(cosines) @ self.weights, cosines)
