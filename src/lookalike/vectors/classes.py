"""A fitted classifier of unit vectors. `learning/classifier.py` fits it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_GAMMA = 0.75
_FADING = 0.1
"""A point this far below the familiar cosine belongs to no class at all."""


def kernel(cosines: np.ndarray) -> np.ndarray:
    """A wide Gaussian kernel of unit vectors."""
    return np.exp(np.float32(_GAMMA) * (cosines - 1))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


class Calibration(NamedTuple):
    sharpness: float
    """The inverse temperature of the softmax."""
    noise: float
    """The share of labels that the picture says nothing about."""
    familiar: np.ndarray
    """For each class, the cosine that nearly all its new points have to some landmark."""

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        return (1 - self.noise) * softmax(self.sharpness * scores) + self.noise / scores.shape[1]

    def beliefs(self, scores: np.ndarray, cosines: np.ndarray) -> np.ndarray:
        """The probabilities, fading to 0 for a point whose `cosines` to the landmarks are too low for its class."""
        shortfall = self.familiar[scores.argmax(axis=1)] - cosines.max(axis=1)
        return (1 - shortfall / _FADING).clip(0, 1)[:, None] * self.probabilities(scores)


@dataclass(frozen=True, eq=False)
class Classifier:
    landmarks: np.ndarray
    """(landmarks, width): some of the labelled points."""
    weights: np.ndarray
    """(landmarks, classes)"""
    calibration: Calibration

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        """(points, classes), supposing that each point is of some class."""
        return self.calibration.probabilities(kernel(points @ self.landmarks.T) @ self.weights)

    def beliefs(self, points: np.ndarray) -> np.ndarray:
        """The probabilities, allowing that a point may be of none."""
        cosines = points @ self.landmarks.T
        return self.calibration.beliefs(kernel(cosines) @ self.weights, cosines)
