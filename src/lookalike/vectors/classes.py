"""A fitted classifier of unit vectors. `learning/classifier.py` fits it."""

from dataclasses import dataclass

import numpy as np

_GAMMA = 0.75


def kernel(cosines: np.ndarray) -> np.ndarray:
    """A wide Gaussian kernel of unit vectors."""
    return np.exp(np.float32(_GAMMA) * (cosines - 1))


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Classifier:
    landmarks: np.ndarray
    """(landmarks, width): some of the points that it learnt from."""
    weights: np.ndarray
    """(landmarks, classes)"""
    sharpness: float
    """The inverse temperature that turns scores into calibrated probabilities."""

    def scores(self, points: np.ndarray) -> np.ndarray:
        """(points, classes): near 1 for a point's own class, and near 0 for the others."""
        return kernel(points @ self.landmarks.T) @ self.weights

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return softmax(np.float32(self.sharpness) * self.scores(points))
