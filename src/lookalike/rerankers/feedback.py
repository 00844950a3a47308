"""Relevance feedback: examples are weighed by ridge regression, and unliked ones lower their surroundings."""

import numpy as np

from .graphs import nearest_kernel

_MAX_PUSH = 0.5
"""The most that a few unliked may weigh together, as a share of the weight of the liked."""
_MANY_UNLIKED = (8, 16)
"""Over this range of their number that share rises to 1, even beside a lone query: little is left to lose."""
_MIN_REACH = 0.5
"""Or tiny differences would count in full where all the examples are much alike."""


def weigh(similarities: np.ndarray, liked: int, ridge: float, unliked_target: float) -> np.ndarray:
    """Weights for the examples, of which the first `liked` are liked, from their similarities to each other.

    The weighted sum of similarities to them predicts liking, and is scaled to be a similarity itself.
    """
    if len(similarities) == 1:
        return np.ones(1, np.float32)
    kernel = nearest_kernel(similarities)
    system = kernel + ridge * np.eye(len(kernel))
    weights = np.linalg.solve(system, np.where(np.arange(len(kernel)) < liked, 1, unliked_target))
    if liked < len(weights):
        unliked = weights[liked:].clip(max=0)  # One that is already far away must not attract.
        # A wrong result shares much with the right ones, and only several of those can show what to keep.
        share = max(_MAX_PUSH * (1 - 1 / liked), float(np.interp(len(unliked), _MANY_UNLIKED, (0, 1))))
        limit = share * max(weights[:liked].sum(), 0)
        if -unliked.sum() > limit:
            unliked *= limit / -unliked.sum()
        weights[liked:] = unliked
        weights[:liked] = np.linalg.solve(system[:liked, :liked], 1 - system[:liked, liked:] @ unliked)
    return (weights / np.sqrt(max(weights @ kernel @ weights, 1e-12))).astype(np.float32)


def penalties(to_examples: np.ndarray, among: np.ndarray, liked: int) -> np.ndarray:
    """What each candidate's score loses for resembling an unliked example, from 0 to 1.

    It loses nothing unless it is more like that example than either of them is like any liked one.
    """
    bar = np.maximum(to_examples[:liked].max(axis=0), among[liked:, :liked].max(axis=1)[:, None])
    closeness = (to_examples[liked:] - bar) / np.maximum(1 - bar, _MIN_REACH)
    return closeness.max(axis=0, initial=0) ** 3
