"""Relevance feedback: several examples, liked or not, weighed by ridge regression."""

import numpy as np


def weigh(similarities: np.ndarray, liked: int, ridge: float, unliked_target: float) -> np.ndarray:
    """Weights for the examples, of which the first `liked` are liked, from their similarities to each other.

    The weighted sum of similarities to them predicts liking, and is scaled to be a similarity itself.
    """
    if len(similarities) == 1:
        return np.ones(1, np.float32)
    # Not every distance gives a valid kernel; dropping negative eigenvalues finds the nearest one.
    energies, axes = np.linalg.eigh((similarities + similarities.T).astype(np.float64) / 2)
    kernel = axes * energies.clip(0) @ axes.T
    targets = np.where(np.arange(len(kernel)) < liked, 1, unliked_target)
    weights = np.linalg.solve(kernel + ridge * np.eye(len(kernel)), targets)
    weights[liked:] = weights[liked:].clip(max=0)  # One that is already far away must not attract.
    return (weights / np.sqrt(max(weights @ kernel @ weights, 1e-12))).astype(np.float32)
